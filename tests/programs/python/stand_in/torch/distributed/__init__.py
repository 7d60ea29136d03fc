from .distributed_c10d import destroy_process_group, init_process_group
from .stores import PrefixStore, TCPStore

__all__ = ["PrefixStore", "TCPStore", "destroy_process_group", "init_process_group"]
