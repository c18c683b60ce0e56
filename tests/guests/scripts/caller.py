"""Runs in a sandbox: leaves a server on a preview port, which tells its first caller where it seems to come from."""

import os
import socket

server = socket.create_server(("", 28080))
if os.fork() == 0:
    os.setsid()
    os.closerange(0, 3)
    connection, (address, _) = server.accept()
    connection.sendall(address.encode())
    connection.close()
