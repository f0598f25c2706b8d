"""The yardstick: an extender on Gangway's own HTTP and JSON libraries that passes all nodes and ties them.

python -m bench.null_extender PORT
"""

import sys

import orjson
import uvloop
from aiohttp import web


def _reply(data):
    return web.Response(body=orjson.dumps(data), content_type="application/json")


async def _filter(request):
    names = orjson.loads(await request.read())["NodeNames"]
    return _reply({"NodeNames": names, "FailedNodes": {}, "Error": ""})


async def _prioritize(request):
    names = orjson.loads(await request.read())["NodeNames"]
    return _reply([{"Host": name, "Score": 0} for name in names])


async def _healthz(_):
    return web.Response(text="ok")


def main(port):
    app = web.Application(client_max_size=1 << 24)
    app.add_routes([web.post("/filter", _filter), web.post("/prioritize", _prioritize), web.get("/healthz", _healthz)])
    web.run_app(app, host="127.0.0.1", port=int(port), access_log=None, print=None, loop=uvloop.new_event_loop())


if __name__ == "__main__":
    main(*sys.argv[1:])
