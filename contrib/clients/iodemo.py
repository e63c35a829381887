"""Runs an io_demo server and client on loopback with data checks: iodemo.py IO_DEMO OPTION..."""

import signal
import subprocess
import sys

CLIENT_OPTIONS = "-o read,write -i 1000 -w 16 -c 50 -y 0.1 -t 10 127.0.0.1"

common = [*sys.argv[1:], "-q"]
server = subprocess.Popen(common)
try:
    client = subprocess.run([*common, *CLIENT_OPTIONS.split()], stdout=subprocess.PIPE, text=True)
    print(client.stdout)
finally:
    server.send_signal(signal.SIGINT)
sys.exit(server.wait() or client.returncode or "status 'OK'" not in client.stdout)
