"""What the workload `vmload` prints."""


def loads(text):
    """One dictionary for each VM, with numbers as numbers."""
    lines = [dict(word.split("=") for word in line.split()) for line in text.splitlines()]
    return [{k: v if k == "name" else int(v) for k, v in line.items()} for line in lines]
