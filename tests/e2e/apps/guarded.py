"""A WSGI application that says which page it would serve, and what it believes of the request."""
import json


def application(environ, start_response):
    body = json.dumps({name: value for name, value in environ.items() if isinstance(value, str)}).encode()
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]
