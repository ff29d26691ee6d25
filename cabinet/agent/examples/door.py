"""A door, a lock and a card reader for the agent, worked from the keyboard: door.py SOCKET

Type "card", "open" or "shut". In firmware, `set_lock` drives a pin, and the lines come from the
door's switch and the payment terminal.
"""

import json
import socket
import sys
import uuid
from threading import Thread


def set_lock(state: str) -> None:
    print(f"The door is {state}.", flush=True)


def report(agent: socket.socket, message: dict[str, object]) -> None:
    agent.sendall(json.dumps(message).encode() + b"\n")


def read_sensors(agent: socket.socket) -> None:
    report(agent, {"door": "shut"})  # on every new connection, as it then is
    for word in map(str.strip, sys.stdin):
        if word == "card":  # once the terminal has its hold
            report(agent, {"unlock": {"reference": uuid.uuid4().hex, "authorized_amount": "25.00"}})
        else:
            report(agent, {"door": word})


def main(path: str) -> None:
    with socket.socket(socket.AF_UNIX) as agent:
        agent.connect(path)
        Thread(target=read_sensors, args=[agent], daemon=True).start()
        try:
            for message in map(json.loads, agent.makefile()):
                if "lock" in message:
                    set_lock(message["lock"])
                elif "refused" in message:  # release the hold
                    print("Sorry:", "; ".join(message["refused"]), flush=True)
                elif "order" in message:
                    print("{status}: {total} {currency}".format_map(message["order"]), flush=True)
                elif "error" in message:
                    print(message["error"], flush=True)
        finally:
            set_lock("locked")  # with no agent, nothing is filmed


if __name__ == "__main__":
    main(sys.argv[1])
