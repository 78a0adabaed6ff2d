from support.worker import rig, shared_rig  # noqa: F401
