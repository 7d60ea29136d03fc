class TCPStore:
    def __init__(self, host, port):
        self.host, self.port = host, port


class PrefixStore:
    def __init__(self, store):
        self.underlying_store = store
