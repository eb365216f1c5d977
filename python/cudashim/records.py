"""What a shim says about itself."""

from typing import Any


def has_shim_note(elf: Any) -> bool:
    return any(b"cudashim\0" in segment.data() for segment in elf.iter_segments("PT_NOTE"))
