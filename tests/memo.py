"""Slow pure functions run once for equal arguments, since most tests start from the same few pictures."""

import pickle
from inspect import isgenerator

import xxhash

ROOM = 300e6
"""Bytes of results that a worker keeps."""
_results = {}


def memoised(function, key=lambda *given, **named: (given, named)):
    """Each caller gets a copy of the result, which it may change. What a generator yields becomes a list."""

    def call(*given, **named):
        name = function, xxhash.xxh3_128_digest(pickle.dumps(key(*given, **named)))
        if not (result := _results.pop(name, None)):
            value = function(*given, **named)
            result = pickle.dumps(list(value) if isgenerator(value) else value)
        _results[name] = result
        while sum(map(len, list(_results.values()))) > ROOM:
            _results.pop(next(iter(_results)), None)
        return pickle.loads(result)

    return call
