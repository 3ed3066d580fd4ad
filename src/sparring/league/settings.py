from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from sparring.formats.settings import Settings


class LeagueSettings(Settings):
    preset: Literal["self", "fixed"] = "self"
    """`self` plays its present and past weights. `fixed` plays `opponents`, and is the default with any."""
    opponents: list[str] = Field([], max_length=64)
    """AGENTs, bots included. Each game has one of them, drawn evenly, on every team but the learner's."""
    past_share: float = Field(0.2, ge=0, le=1)
    """`self`: the share of games against past weights."""
    past_window: int = Field(16, ge=1, le=1000)
    """`self`: how many of the newest past weights are kept to draw from."""
    past_growth: float = Field(0.1, ge=0)
    """`self`: weights join the window each time that the run's steps have grown by this share."""
    past_temperature: float = Field(1, ge=1, le=100)
    """`self`: past weights play at temperatures from 1 to this, so that some of them make mistakes."""

    @field_validator("opponents", mode="before")
    @classmethod
    def _one_is_a_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @model_validator(mode="before")
    @classmethod
    def _opponents_are_fixed(cls, values: Any) -> Any:
        return (
            {"preset": "fixed"} | values if isinstance(values, dict) and values.get("opponents") else values
        )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.preset == "fixed" and not self.opponents:
            raise ValueError("the `fixed` preset needs at least one --opponent")
        if self.preset != "fixed" and self.opponents:
            raise ValueError(f"the `{self.preset}` preset takes no opponents; `fixed` does")
        return self
