"""The part of KubeRay's `ray.io/v1` RayCluster that `deploy/` uses, as a strict schema.

Names, types and allowed values follow `ray-operator/apis/ray/v1/raycluster_types.go` in ray-project/kuberay.
Check any field that you add against that file. Pod templates have Kubernetes' own schema.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, alias_generator=to_camel)


class Metadata(Strict):
    name: str


class AuthOptions(Strict):
    mode: Literal["disabled", "token"] = "token"


class AutoscalerOptions(Strict):
    version: Literal["v1", "v2"] | None = None
    idle_timeout_seconds: int | None = None


class Group(Strict):
    template: dict
    ray_start_params: dict[str, str] | None = None


class WorkerGroup(Group):
    group_name: str
    replicas: int | None = None
    min_replicas: int
    max_replicas: int


class ClusterSpec(Strict):
    ray_version: str | None = None
    auth_options: AuthOptions | None = None
    enable_in_tree_autoscaling: bool | None = None
    autoscaler_options: AutoscalerOptions | None = None
    head_group_spec: Group
    worker_group_specs: list[WorkerGroup] | None = None


class RayCluster(Strict):
    api_version: Literal["ray.io/v1"]
    kind: Literal["RayCluster"]
    metadata: Metadata
    spec: ClusterSpec
