import gzip
from pathlib import Path


def write(files):
    """A mapping of paths to texts, or paths with blanks between them."""
    texts = dict.fromkeys(files.split(), "id\tnote\n") if isinstance(files, str) else files
    for name, text in texts.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes((gzip.compress if name.endswith(".gz") else bytes)(text.encode()))
