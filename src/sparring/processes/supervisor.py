"""Run one program, and make sure that nothing it started outlives it, or outlives sparring.

This is a script in a process of its own, so that it is still there after sparring is killed. It starts once
for every bot, so it imports little. The program gets its standard streams, and no move passes through it.

    supervisor.py --socket FD [FD]
        Reads a plan from the socket, and reports there. Closing the socket ends everything. The second
        descriptor is a file that holds the monotonic time from which the program is frozen. The supervisor
        reads that at each check, and when CHECK_NOW arrives on the socket.
    supervisor.py PLAN.json
        Stands in for the program when another program, such as a referee, starts it.
"""

# pathlib is slow to import.
# ruff: noqa: PTH123, PTH208
import errno
import json
import os
import select
import signal
import sys
import time

INSTANCE = "sparring-INSTANCE"
ATTACHMENT = 3
SECONDS_BETWEEN_CHECKS = 0.05
SECONDS_BETWEEN_IDLE_CHECKS = 1.0
CHECK_NOW = b"l"
CLEAN_UP_SECONDS = 30
SECONDS_TO_END = 5
_PR_SET_CHILD_SUBREAPER = 36
_SHORTAGES = (errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE)


def main() -> int:
    lifeline = int(sys.argv[2]) if sys.argv[1] == "--socket" else None
    with open(lifeline or sys.argv[1], "rb", closefd=not lifeline) as source:
        line = source.readline()
    if not line.endswith(b"\n"):
        return 1  # Sparring ended before it had said what to run.
    if lifeline:
        os.set_inheritable(lifeline, False)
    freezing_time = None
    if len(sys.argv) > 3:
        freezing_time = shared_number(int(sys.argv[3]))
        os.close(int(sys.argv[3]))
    report = supervise(json.loads(line), lifeline, freezing_time)
    if lifeline:
        tell(lifeline, report)
    status = report.get("status", 1)
    return status if status >= 0 else 128 - status


def shared_number(file: int) -> "memoryview[float]":
    """Map the float in a file as the only item of a view, which can be read with no system call."""
    import mmap

    return memoryview(mmap.mmap(file, 0)).cast("d")


def supervise(plan: dict, lifeline: int | None, freezing_time: "memoryview[float] | None") -> dict:
    arguments, clean_up = plan["arguments"], plan["clean_up"]
    if clean_up:
        name = f"sparring-{os.urandom(8).hex()}"
        arguments, clean_up = (
            [name if word == INSTANCE else word for word in words] for words in (arguments, clean_up)
        )
    adopt_orphans()
    signals = signal_pipe()
    try:
        if plan["directory"]:
            os.chdir(plan["directory"])
        program = spawn(arguments, plan["environment"], bytes.fromhex(plan["attachment"]))
    except OSError as error:
        problem = f"cannot run {error.filename or arguments[0]}: {error.strerror}"
        print(problem, file=sys.stderr)
        return {"fault": problem} if error.errno in _SHORTAGES else {"status": 127}
    try:
        release_streams()
        if lifeline:
            tell(lifeline, {"group": program})
        report = watch(program, [signals, *filter(None, [lifeline])], plan["memory_bytes"], freezing_time)
        is_killed = "status" in report and report["status"] == plan["out_of_memory_status"]
        return report | {"out_of_memory": True} if is_killed else report
    finally:
        is_clean = not clean_up or end_by(clean_up, program, plan["environment"])
        kill_everything(program)
        if not is_clean:
            run(clean_up, plan["environment"])


def end_by(clean_up: list[str], program: int, environment: dict[str, str]) -> bool:
    """Repeat the command until it has run after the program's end, and tell whether that happened in time.

    A container engine that is killed leaks its cgroups and layers, so it is first asked to remove them.
    """
    deadline = time.monotonic() + SECONDS_TO_END
    while time.monotonic() < deadline:
        try:
            has_ended = os.waitpid(program, os.WNOHANG)[0] != 0
        except ChildProcessError:
            has_ended = True
        run(clean_up, environment)
        if has_ended:
            return True
        time.sleep(SECONDS_BETWEEN_CHECKS)
    return False


def run(command: list[str], environment: dict[str, str]) -> None:
    import contextlib
    import subprocess

    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run(command, env=environment, timeout=CLEAN_UP_SECONDS, check=False)


def adopt_orphans() -> None:
    """Become the parent of any descendant whose own parent dies, even one that has become a daemon."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def signal_pipe() -> int:
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    return reading


def spawn(arguments: list[str], environment: dict[str, str], attachment: bytes) -> int:
    descriptors = []
    if attachment:
        reading, writing = os.pipe()
        os.write(writing, attachment)
        os.close(writing)
        descriptors.append((os.POSIX_SPAWN_DUP2, reading, ATTACHMENT))
    ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
    return os.posix_spawn(
        arguments[0],
        arguments,
        environment,
        file_actions=descriptors,
        setpgroup=0,
        setsigdef=ignored_by_python,
    )


def release_streams() -> None:
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nothing, stream)


def tell(lifeline: int, report: dict) -> None:
    try:
        os.write(lifeline, json.dumps(report).encode() + b"\n")
    except OSError:
        return  # Nobody is listening any more.


def watch(
    program: int, pipes: list[int], memory_bytes: int | None, freezing_time: "memoryview[float] | None"
) -> dict:
    """Wait until the program ends or must be ended. `pipes` holds the signal pipe, then any lifeline."""
    parent = os.getppid()
    poller = select.poll()
    for pipe in pipes:
        poller.register(pipe, select.POLLIN)
    frozen: set[int] = set()
    next_check = 0.0
    while os.getppid() == parent:
        for pipe, events in poller.poll(max(next_check - time.monotonic(), 0) * 1000):
            data = os.read(pipe, 4096) if events == select.POLLIN else b""
            if not data or (pipe == pipes[0] and set(data) != {signal.SIGCHLD}):
                return {"fault": "it was stopped from outside"}
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == program:
                return {"status": os.waitstatus_to_exitcode(ended[1])}
        # The clock is read first, so that sparring can tell from its own whether we saw the time pass.
        now, was_frozen = time.monotonic(), bool(frozen)
        if freezing_time is None or now < freezing_time[0]:
            send_to(frozen, signal.SIGCONT)
            frozen = set()
        elif not frozen or now >= next_check:
            # Freeze again at each check, in case a process has forked or woken itself.
            frozen.update(descendants())
            send_to(frozen, signal.SIGSTOP)
        if now >= next_check:
            if memory_bytes and uses_more_than(memory_bytes):
                return {"status": -signal.SIGKILL, "out_of_memory": True}
            is_idle = not memory_bytes or (frozen and was_frozen)
            next_check = now + (SECONDS_BETWEEN_IDLE_CHECKS if is_idle else SECONDS_BETWEEN_CHECKS)
        elif was_frozen and not frozen:
            next_check = min(next_check, now + SECONDS_BETWEEN_CHECKS)
    return {"fault": "its parent ended"}


def send_to(pids: set[int], number: int) -> None:
    for pid in pids:
        try:
            os.kill(pid, number)
        except OSError:
            continue


def kill_everything(group: int) -> None:
    targets = [-group]
    deadline = time.monotonic() + CLEAN_UP_SECONDS
    while time.monotonic() < deadline:
        for target in [*targets, *descendants()]:
            try:
                os.kill(target, signal.SIGKILL)
            except OSError:
                continue
        targets = []
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        time.sleep(0.002)


def descendants() -> list[int]:
    """List the ids of all descendant processes. The list is empty where there is no /proc."""
    found = [os.getpid()]
    if read(f"/proc/{found[0]}/task/{found[0]}/children") is not None:
        for pid in found:
            for thread in numbered(f"/proc/{pid}/task"):
                found += map(int, (read(f"/proc/{pid}/task/{thread}/children") or b"").split())
    else:
        stats = {pid: read(f"/proc/{pid}/stat") for pid in numbered("/proc")}
        parents = {pid: int(stat.rpartition(b")")[2].split()[1]) for pid, stat in stats.items() if stat}
        for pid in found:
            found += [child for child, parent in parents.items() if parent == pid]
    return found[1:]


def uses_more_than(memory_bytes: int) -> bool:
    resident = {pid: memory(pid, "status", (b"RssAnon:", b"RssShmem:", b"VmSwap:")) for pid in descendants()}
    if sum(resident.values()) <= memory_bytes:
        return False
    # That sum counts pages shared after a fork once for each process. This one does not, but is slow.
    proportional = (b"Pss_Anon:", b"Pss_Shmem:", b"SwapPss:")
    return (
        sum(memory(pid, "smaps_rollup", proportional) or used for pid, used in resident.items())
        > memory_bytes
    )


def memory(pid: int, file: str, fields: tuple[bytes, ...]) -> int:
    text = read(f"/proc/{pid}/{file}") or b""
    return 1024 * sum(int(text.partition(b"\n" + field)[2].partition(b"kB")[0] or 0) for field in fields)


def numbered(directory: str) -> list[int]:
    try:
        return [int(name) for name in os.listdir(directory) if name.isdigit()]
    except OSError:
        return []


def read(path: str) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return None


if __name__ == "__main__":
    sys.exit(main())
