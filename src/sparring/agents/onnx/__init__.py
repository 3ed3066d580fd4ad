"""A policy that was trained elsewhere and exported to ONNX, as an agent."""

from sparring.agents.onnx.agent import load_onnx

__all__ = ["load_onnx"]
