"""Which encoding a user's file is in."""


def encoding_of(data: bytes, candidates: list[str]) -> str:
    from charset_normalizer import from_bytes  # a scenario that is a dict has no need of it

    fitting = from_bytes(data, cp_isolation=candidates, threshold=10)
    # Text that is valid UTF-8 is hardly ever anything else.
    return min((match.encoding for match in fitting), key=lambda name: name != "utf_8", default="utf_8")
