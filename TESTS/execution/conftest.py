from support.checkpoints import project  # noqa: F401
from support.worker import rig, shared_rig  # noqa: F401
