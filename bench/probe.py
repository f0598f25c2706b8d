"""Asks a service for /healthz every millisecond until stdin closes, then prints the longest wait in seconds.

    python -m bench.probe HOST:PORT

It is a process of its own, so that the benchmark's work does not pass for a stall of the service.
"""

import http.client
import select
import sys
import time


def main(address):
    connection = http.client.HTTPConnection(address, timeout=60)

    def ask():
        started = time.perf_counter()
        connection.request("GET", "/healthz")
        connection.getresponse().read()
        return time.perf_counter() - started

    ask()
    print("ready", flush=True)
    longest = ask()
    while not select.select([sys.stdin], [], [], 0.001)[0]:
        longest = max(longest, ask())
    print(longest)


if __name__ == "__main__":
    main(*sys.argv[1:])
