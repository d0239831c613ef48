"""An ASGI application.

  /socket          a WebSocket that says its scheme, and then echoes
  /events?TOPIC    an event stream: `open`, and then one message published to the topic
  /publish?TOPIC   POST that message
"""
import asyncio
import collections

topics = collections.defaultdict(asyncio.Queue)


async def echo(scope, receive, send):
    await receive()
    await send({"type": "websocket.accept"})
    await send({"type": "websocket.send", "text": dict(scope["headers"])[b"x-forwarded-proto"].decode()})
    while (message := await receive())["type"] == "websocket.receive":
        await send({**message, "type": "websocket.send"})


async def events(scope, _receive, send):
    await send({"type": "http.response.start", "status": 200,
                "headers": [(b"content-type", b"text/event-stream")]})
    await send({"type": "http.response.body", "body": b"data: open\n\n", "more_body": True})
    message = await topics[scope["query_string"]].get()
    await send({"type": "http.response.body", "body": b"data: %b\n\n" % message})


async def publish(scope, receive, send):
    topics[scope["query_string"]].put_nowait((await receive())["body"])
    await send({"type": "http.response.start", "status": 204})
    await send({"type": "http.response.body"})


async def application(scope, receive, send):
    handler = {"/socket": echo, "/events": events, "/publish": publish}[scope["path"]]
    await handler(scope, receive, send)
