"""Write simulated files with the shape of the Yelp Open Dataset. Their words mean nothing."""

import argparse
import string
from pathlib import Path

import numpy as np
import polars as pl

REVIEWS, VENUES, USERS = 7_000_000, 150_000, 2_000_000
CITIES, CATEGORIES, VOCABULARY = 11, 1300, 400_000
CHUNK = 50_000
COMMON = "the and i a to was of it is for in with my that but we they this you on had not have so"


def generate(folder: Path, reviews: int = REVIEWS, seed: int = 0) -> None:
    """Write the three files, with venues and users in the real proportion to `reviews`."""
    rng = np.random.default_rng(seed)
    venues, users = (ids(rng, max(CITIES, n * reviews // REVIEWS)) for n in (VENUES, USERS))
    folder.mkdir(parents=True, exist_ok=True)
    parts = {
        "business": [business_rows(rng, venues)],
        "review": review_rows(rng, reviews, venues, users),
        "user": user_rows(rng, users),
    }
    for kind, frames in parts.items():
        with open(folder / f"yelp_academic_dataset_{kind}.json", "wb") as file:
            for frame in frames:
                frame.write_ndjson(file)


def business_rows(rng, venues):
    count, city = len(venues), np.arange(len(venues)) % CITIES
    categories = "Category " + pl.Series(zipf(rng, CATEGORIES, 100_000)).cast(pl.String)
    return pl.select(
        business_id=venues,
        name=letters(rng, count, 14, string.ascii_lowercase),
        city="City " + pl.Series(city + 1).cast(pl.String),
        state=pl.lit("XX"),
        latitude=30 + 1.5 * city + rng.normal(0, 0.1, count),
        longitude=-120 + 4 * city + rng.normal(0, 0.1, count),
        stars=3.5,
        review_count=47,
        categories=joined(rng, categories, rng.integers(1, 9, count), ", "),
    )


def review_rows(rng, reviews, venues, users):
    """Heavy-tailed venues and users. A user keeps to one city; a text has about 105 words."""
    words, per_city = word_urn(rng), len(venues) // CITIES
    writers = heavy_tailed(rng, len(users), reviews, 1.6)
    places = heavy_tailed(rng, per_city, reviews, 1.2) * CITIES + writers % CITIES
    for start in range(0, reviews, CHUNK):
        count = min(CHUNK, reviews - start)
        seconds = rng.integers(1_110_000_000, 1_640_000_000, count)
        lengths = rng.lognormal(4.35, 0.78, count).clip(3, 950).astype(int)
        yield pl.select(
            review_id=ids(rng, count),
            user_id=users.gather(writers[start : start + count]),
            business_id=venues.gather(places[start : start + count]),
            stars=rng.choice(np.arange(1.0, 6), count, p=[0.15, 0.08, 0.1, 0.21, 0.46]),
            **dict.fromkeys(("useful", "funny", "cool"), 0),
            text=joined(rng, words, lengths, " "),
            date=pl.from_epoch(pl.Series(seconds)).dt.strftime("%F %T"),
        )


def user_rows(rng, users):
    """About 50 friends each, of whom one in seven is a user here."""
    everyone = pl.concat(
        [users, ids(rng, len(users)).sample(6 * len(users), with_replacement=True, seed=0)],
        rechunk=True,
    )
    for part in users.to_frame("user_id").iter_slices(CHUNK):
        lengths = rng.lognormal(2.8, 1.5, len(part)).clip(1, 5000).astype(int)
        yield part.with_columns(
            review_count=rng.geometric(1 / 23, len(part)),
            friends=joined(rng, everyone, lengths, ", "),
        )


def word_urn(rng):
    """Words, as often as Zipf's law has them. The frequent are short; some end a sentence."""
    lengths = (2 + np.log(np.arange(1, VOCABULARY + 1)) / 2).astype(int)
    words = letters(rng, VOCABULARY, 9, "etaoinshrdlucmfw").str.head(pl.Series(lengths))
    words = pl.concat([pl.Series(COMMON.split()), words], rechunk=True)
    urn = words.gather(zipf(rng, VOCABULARY, 4_000_000))
    return urn + pl.Series(["", "."]).gather((rng.random(len(urn)) < 1 / 12).astype(int))


def joined(rng, urn, lengths, separator):
    """For each length, that many draws from `urn` as one text."""
    draws = urn.gather(rng.integers(len(urn), size=lengths.sum(), dtype=np.uint32))
    owner = pl.Series(np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths)).set_sorted()
    rows = pl.DataFrame({"owner": owner, "item": draws})
    return rows.group_by("owner", maintain_order=True).agg("item")["item"].list.join(separator)


def zipf(rng, values, size):
    weights = np.arange(2.0, values + 2) ** -1.1
    return np.repeat(np.arange(values), rng.multinomial(size, weights / weights.sum()))


def heavy_tailed(rng, values, size, sigma):
    weights = rng.lognormal(0, sigma, values)
    counts = rng.multinomial(size, weights / weights.sum())
    return rng.permutation(np.repeat(np.arange(values), counts))


def ids(rng, count):
    return letters(rng, count, 22, string.ascii_letters + string.digits + "-_")


def letters(rng, count, length, alphabet):
    codes = rng.choice(np.frombuffer(alphabet.encode(), np.uint8), (count, length))
    return pl.Series(codes.view(f"S{length}").ravel()).cast(pl.String)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--reviews", type=int, default=REVIEWS)
    args = parser.parse_args()
    generate(args.folder, args.reviews)
