"""What the Python drivers share. README.md describes the work."""

TEXT = "lorem ipsum dolor si" * 10


def plan(workload: str, size: int) -> tuple[str, int, int, int]:
    """The job, how many leads take it at once, and the model calls and tool calls that they must make in all."""
    if workload == "tree":
        return f"4 {size} 3", 1, 4 * 4**size + 2 * (4**size - 1) // 3, 3 * 4**size
    return {
        "chain": (f"0 0 {size}", 1, size + 1, size),
        "fanout": (f"{size} 1 3", 1, 4 * size + 2, 3 * size),
        "teams": ("4 1 3", size, 18 * size, 12 * size),
        "parked": (f"{size} 1 -1", 1, size + 1, 0),
    }[workload]
