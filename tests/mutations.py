"""Small random damage to a file's bytes."""

from hypothesis import strategies as st

INSERTS = [
    b"",
    b"0",
    b"9",
    b"-",
    b"9" * 25,
    b"e99",
    b'"',
    b"<",
    b"\t",
    b",",
    b"\n",
    b"\xff",
    b"\0",
    b"nan",
]
edits = st.lists(
    st.tuples(
        st.randoms(use_true_random=True),
        st.sampled_from([0, 1, 1, 3, 40, 10**6]),
        st.sampled_from(INSERTS),
    ),
    min_size=1,
    max_size=3,
)


def mutated(content, changes):
    """Half of the edits aim at a digit, where damage is the least likely to show."""
    for rng, length, insert in changes:
        digits = [place for place, own in enumerate(content[:60_000]) if own in b"0123456789"]
        start = (
            rng.choice(digits) if digits and rng.random() < 0.5 else rng.randrange(len(content) + 1)
        )
        content = content[:start] + insert + content[start + length :]
    return content
