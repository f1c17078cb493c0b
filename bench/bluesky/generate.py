#!/usr/bin/env python3
"""Write a day of made-up events, shaped like those of Bluesky's firehose that JSONBench queries.

The files are OUT/events/HH.json. The same arguments give the same bytes.
"""

import argparse
import itertools
import json
import random
import string
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
HOUR_MICROS = 3600 * 10**6
START_MICROS = int(datetime(2026, 3, 1, tzinfo=UTC).timestamp()) * 10**6
LINES_PER_HOUR = 4200
USERS, POSTS = 30_000, 20_000  # At scale 1. The posts are those that others like, repost, quote and answer.
POPULARITY_EXPONENT = 0.75
VOCABULARY_WORDS = 20_000
LANGUAGES = ("en", "en", "en", "en", "en", "ja", "ja", "pt", "es", "de")
ENDINGS = ("", "", ".", ".", "!", "?", " 🙂", "\n\nありがとう", ' "não"')
COLLECTIONS = {
    "feed.like": 450,
    "graph.follow": 340,
    "feed.post": 105,
    "feed.repost": 65,
    "graph.block": 18,
    "actor.profile": 11,
    "graph.listitem": 9,
    "feed.threadgate": 2,
}
IDENTITY_SHARE, ACCOUNT_SHARE, DELETE_SHARE = 0.003, 0.003, 0.04
BASE32 = "234567" + string.ascii_lowercase
BYTE_TO_BASE32 = (BASE32 * 8).encode()
BASE32_PAIRS = [first + second for first in BASE32 for second in BASE32]

type Json = dict[str, Any]

compact = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, check_circular=False).encode


def iso(micros: int) -> str:
    return (EPOCH + timedelta(microseconds=micros)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def popularity(count: int, exponent: float) -> list[float]:
    return list(itertools.accumulate(rank**-exponent for rank in range(1, count + 1)))


class Generator:
    def __init__(self, seed: int, scale: float) -> None:
        self.rng = rng = random.Random(seed)
        letters = string.ascii_lowercase
        self.words = ["".join(rng.choices(letters, k=rng.randint(2, 9))) for _ in range(VOCABULARY_WORDS)]
        self.word_weights = popularity(VOCABULARY_WORDS, 1)
        self.users = [f"did:plc:{self.base32(24)}" for _ in range(1 + round(USERS * scale))]
        self.user_weights = popularity(len(self.users), POPULARITY_EXPONENT)
        self.posts = [
            {"cid": self.cid(), "uri": self.uri(self.user(), "feed.post")} for _ in range(1 + round(POSTS * scale))
        ]
        self.post_weights = popularity(len(self.posts), POPULARITY_EXPONENT)
        self.collections = [name for name, weight in COLLECTIONS.items() for _ in range(weight)]
        self.sequence = itertools.count(4_000_000_000)

    def base32(self, length: int) -> str:
        return self.rng.randbytes(length).translate(BYTE_TO_BASE32).decode()

    def cid(self) -> str:
        return f"bafyrei{self.base32(52)}"

    def key(self, micros: int) -> str:
        """Thirteen characters that sort by time."""
        pairs = [BASE32_PAIRS[micros >> shift & 1023] for shift in (40, 30, 20, 10, 0)]
        return f"{BASE32[micros >> 50]}{''.join(pairs)}2{BASE32[self.rng.getrandbits(5)]}"

    def uri(self, user: str, collection: str) -> str:
        return f"at://{user}/app.bsky.{collection}/{self.key(START_MICROS - self.rng.randrange(72 * HOUR_MICROS))}"

    def user(self) -> str:
        return self.rng.choices(self.users, cum_weights=self.user_weights)[0]

    def known_post(self) -> Json:
        return self.rng.choices(self.posts, cum_weights=self.post_weights)[0]

    def text(self, words_max: int) -> str:
        words = self.rng.choices(self.words, cum_weights=self.word_weights, k=self.rng.randint(1, words_max))
        return " ".join(words) + self.rng.choice(ENDINGS)

    def blob(self) -> Json:
        link = {"$link": f"bafkrei{self.base32(52)}"}
        return {"$type": "blob", "ref": link, "mimeType": "image/jpeg", "size": self.rng.randrange(20_000, 10**6)}

    def link(self) -> str:
        return f"https://{self.rng.choice(self.words)}.example/{self.base32(10)}"

    def image(self) -> Json:
        ratio = {"height": self.rng.randrange(400, 2001), "width": self.rng.randrange(400, 2001)}
        return {"alt": self.text(12) if self.rng.random() < 0.2 else "", "aspectRatio": ratio, "image": self.blob()}

    def embed(self) -> Json:
        draw = self.rng.random()
        if draw < 0.5:
            images = [self.image() for _ in range(self.rng.choice((1, 1, 1, 2, 4)))]
            return {"$type": "app.bsky.embed.images", "images": images}
        if draw < 0.75:
            return {"$type": "app.bsky.embed.record", "record": self.known_post()}
        page = {"description": self.text(25), "thumb": self.blob(), "title": self.text(10), "uri": self.link()}
        return {"$type": "app.bsky.embed.external", "external": page}

    def facet(self) -> Json:
        start = self.rng.randrange(200)
        kind, key, value = self.rng.choice(
            [("tag", "tag", self.rng.choice(self.words)), ("link", "uri", self.link()), ("mention", "did", self.user())]
        )
        return {
            "features": [{"$type": f"app.bsky.richtext.facet#{kind}", key: value}],
            "index": {"byteEnd": start + len(value), "byteStart": start},
        }

    def post(self) -> Json:
        rng = self.rng
        post: Json = {}
        if rng.random() < 0.3:
            post["embed"] = self.embed()
        if rng.random() < 0.15:
            post["facets"] = [self.facet() for _ in range(rng.randint(1, 4))]
        post["langs"] = [rng.choice(LANGUAGES)]
        if rng.random() < 0.45:
            post["reply"] = {"parent": self.known_post(), "root": self.known_post()}
        return post | {"text": self.text(35)}

    def fields(self, user: str, collection: str) -> Json:
        match collection:
            case "feed.like" | "feed.repost":
                return {"subject": self.known_post()}
            case "graph.follow" | "graph.block":
                return {"subject": self.user()}  # The same path as a like's, with another type.
            case "feed.post":
                return self.post()
            case "actor.profile":
                return {"avatar": self.blob(), "description": self.text(25), "displayName": self.text(2)}
            case "graph.listitem":
                return {"list": self.uri(user, "graph.list"), "subject": self.user()}
            case _:
                rules = self.rng.sample(("mentionRule", "followingRule"), self.rng.randrange(3))
                allow = [{"$type": f"app.bsky.feed.threadgate#{rule}"} for rule in rules]
                return {"allow": allow, "post": self.uri(user, "feed.post")}

    def commit(self, user: str, micros: int) -> Json:
        rng = self.rng
        collection, written = rng.choice(self.collections), micros - rng.randrange(50_000, 900_000)
        name = f"app.bsky.{collection}"
        commit: Json = {"rev": self.key(written + rng.randrange(9000)), "operation": "create", "collection": name}
        if collection == "actor.profile":
            commit |= {"operation": rng.choice(("create", "update", "update")), "rkey": "self"}
        elif rng.random() < DELETE_SHARE:
            return commit | {"operation": "delete", "rkey": self.key(written - rng.randrange(720 * HOUR_MICROS))}
        else:
            commit["rkey"] = self.key(written)
        record = {"$type": name, "createdAt": iso(written), **self.fields(user, collection)}
        return commit | {"record": record, "cid": self.cid()}

    def identity(self, user: str, micros: int) -> Json:
        handle = f"{self.rng.choice(self.words)}{self.rng.randrange(100)}.example"
        return {"did": user, "handle": handle, "seq": next(self.sequence), "time": iso(micros)}

    def account(self, user: str, micros: int) -> Json:
        active = self.rng.random() < 0.9
        account = {"active": active, "did": user, "seq": next(self.sequence), "time": iso(micros)}
        return account if active else account | {"status": self.rng.choice(("deactivated", "deleted"))}

    def event(self, micros: int) -> str:
        user, draw = self.user(), self.rng.random()
        kind = "identity" if draw < IDENTITY_SHARE else "account" if draw < IDENTITY_SHARE + ACCOUNT_SHARE else "commit"
        body: Callable[[str, int], Json] = getattr(self, kind)
        return compact({"did": user, "time_us": micros, "kind": kind, kind: body(user, micros)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the lines per hour, and the users")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()

    generator = Generator(args.seed, args.scale)
    folder = args.out / "events"
    folder.mkdir(parents=True, exist_ok=True)
    for hour in range(24):
        offsets = sorted(generator.rng.randrange(HOUR_MICROS) for _ in range(round(LINES_PER_HOUR * args.scale)))
        lines = (generator.event(START_MICROS + hour * HOUR_MICROS + offset) for offset in offsets)
        (folder / f"{hour:02d}.json").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    main()
