"""A worker that answers at once. Usage: python3 credit.py [PORT]"""

import json
import sys
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

Numbers = dict[str, float]
MONTHS = 240


def score(application: Numbers) -> Numbers:
    burden = min(application["debts"] / max(application["income"], 1), 1)
    return {"score": round(850 - 550 * burden)}


def offer(loan: Numbers) -> Numbers:
    interest = loan["rate"] / 12
    monthly = loan["amount"] * interest / (1 - (1 + interest) ** -MONTHS)
    return {"rate": loan["rate"], "months": MONTHS, "monthly": round(monthly, 2)}


ROUTES: dict[str, Callable[[Numbers], Numbers]] = {"/score": score, "/offer": offer}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        if self.path not in ROUTES:
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        try:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.answer(HTTPStatus.OK, ROUTES[self.path](request))
        except (ArithmeticError, KeyError, TypeError, ValueError) as error:
            # A 4xx fails the step at once. A 5xx would be tried again.
            self.answer(HTTPStatus.UNPROCESSABLE_ENTITY, {"error": repr(error)})

    def answer(self, status: HTTPStatus, content: object) -> None:
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    port = int(sys.argv[1]) if len(sys.argv) > 1 else 8101
    server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
