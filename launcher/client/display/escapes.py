"""The characters that the terminal and the web console both show as escapes."""

BIDI_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x202A, 0x202F), *range(0x2066, 0x206A))}
"""For `str.translate`. These characters reorder the text around them, so they could hide what an agent wrote."""
