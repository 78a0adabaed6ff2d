"""Programs that run in a process of their own, as source text. The bundler writes each one out in place."""

from bundle import program_source

WORKER_SOURCE = program_source("worker")
