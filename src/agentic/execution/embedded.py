"""Programs that run in a process of their own, as source text. The bundler writes each one out in place."""

from bundle import program_source

LAUNCHER_SOURCE = program_source("launcher")
WORKER_SOURCE = program_source("worker")
