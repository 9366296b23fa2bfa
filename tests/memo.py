"""Slow pure functions run once for equal arguments, since most tests start from the same few pictures."""

import pickle

import xxhash

ROOM = 300e6
"""Bytes of results that a worker keeps."""
_results = {}


def memoised(function, key=lambda *given, **named: (given, named)):
    """Each caller gets a copy of the result, which it may change."""

    def call(*given, **named):
        name = function, xxhash.xxh3_128_digest(pickle.dumps(key(*given, **named)))
        result = _results.pop(name, None) or pickle.dumps(function(*given, **named))
        _results[name] = result
        while sum(map(len, list(_results.values()))) > ROOM:
            _results.pop(next(iter(_results)), None)
        return pickle.loads(result)

    return call
