"""The former name of MemoryModel."""

from agentic.agents.memory_model import MemoryModel

ModelScribe = MemoryModel
