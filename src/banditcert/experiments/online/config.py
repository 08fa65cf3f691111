"""Settings of the `online` target. The defaults are a short run; config/README.md describes each key."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

# Theory parameters need a few hundred rounds in these games.
Rounds = Annotated[int, Field(ge=200, le=10_000_000)]

# The rivals of the contextual bandit from the `benchmarks` extra, with their options.
VW_EXPLORERS = {"VW, ε-greedy": "--epsilon 0.05", "VW, bagging": "--bag 4 --greedify", "VW, SquareCB": "--squarecb"}


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Games(_Settings):
    rounds: Rounds = 750
    seeds: PositiveInt = 2


class Growth(_Settings):
    horizons: Annotated[list[Rounds], Field(min_length=2)] = [200, 400, 800]
    seeds: PositiveInt = 1


class Ranks(Games):
    ranks: Annotated[list[Annotated[int, Field(ge=1, le=20)]], Field(min_length=1)] = [2, 4, 8, 16]


class Routing(Games):
    rounds: Rounds = 400
    side: Annotated[int, Field(ge=2, le=12)] = 4


class Ball(Games):
    rounds: Rounds = 250


class Contextual(_Settings):
    rounds: Rounds = 1500  # or all the training rows, if they are fewer
    seeds: PositiveInt = 1
    skip: list[str] = []


class OnlineConfig(_Settings):
    actions: Annotated[int, Field(ge=20, le=100_000)] = 200
    learners: list[str] = []  # of your own, as module:Class
    switching: Games = Games()
    adversaries: Games = Games()
    growth: Growth = Growth()
    rank: Ranks = Ranks()
    exploration: Games = Games()
    routing: Routing = Routing()
    quadratic: Ball = Ball()
    contextual: Contextual = Contextual()
