"""`serve` among other web pages, and clients that leave or stall."""

import http.client
import json
import os
import re
import socket
import subprocess
import time
from pathlib import Path

from serving import ServerTest
from support import BUILD, wait_until

PREDICT = {"machine": "hdr", "collective": "allreduce", "ranks": 8, "bytes": 64}
# Each keeps a core busy for many seconds.
LONG_WORK = {"/v1/batch": [{**PREDICT, "ranks": 250, "bytes": "1MiB", "reference": True}] * 1000,
             "/v1/select": {"machine": "hdr", "ranks": list(range(200, 300)), "ppn": 7}}


class Serving(ServerTest):
    def connect(self, port=None):
        connection = http.client.HTTPConnection("127.0.0.1", port or self.port, timeout=20)
        self.addCleanup(connection.close)
        return connection

    def reply(self, headers, path="/v1/predict", port=None):
        connection = self.connect(port)
        connection.request(*(("POST", path, json.dumps(PREDICT)) if "predict" in path else ("GET", path, None)), headers)
        return connection.getresponse()

    def cpu_ticks(self):
        return sum(map(int, Path(f"/proc/{self.server.pid}/stat").read_text().split()[13:15]))

    def start_long_work(self, path):
        connection, before = self.connect(), self.cpu_ticks()
        connection.request("POST", path, json.dumps(LONG_WORK[path]))
        wait_until(lambda: self.cpu_ticks() > before + os.sysconf("SC_CLK_TCK") / 4)
        return connection

    def test_other_web_pages_are_refused(self):
        own = f"localhost:{self.port}"
        for headers in ({}, {"Host": own, "Origin": f"http://{own}"}, {"Host": "[::1]:9", "Origin": "http://[::1]:9"}):
            self.assertEqual(self.reply(headers).status, 200, headers)
        for headers in ({"Host": "other.example"}, {"Host": f"localhost.other.example:{self.port}"}, {"Host": "127.0.0.1.other.example"},
                        {"Origin": "http://other.example"}, {"Origin": "null"}, {"Host": own, "Origin": "http://localhost:1"},
                        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}):
            for path in ("/v1/predict", "/"):
                response = self.reply(headers, path)
                self.assertEqual((response.status, "error" in json.load(response)), (403, True), headers)
        self.assertEqual(self.reply({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, "/").status, 200)

    def test_the_body_of_a_refused_request_is_not_taken_for_another(self):
        inner = "GET /v1/health HTTP/1.1\r\nHost: localhost\r\n\r\n"
        with socket.create_connection(("127.0.0.1", self.port), timeout=20) as client:
            client.sendall(f"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nOrigin: null\r\nContent-Length: {len(inner)}\r\n\r\n".encode())
            replies = client.recv(1 << 16)
            try:
                client.sendall(inner.encode())
                while more := client.recv(1 << 16):
                    replies += more
            except ConnectionError:
                pass
        self.assertEqual(re.findall(rb"HTTP/1.1 (\d+)", replies), [b"403"])

    def test_a_proxy_can_be_named(self):
        server = self.start([BUILD / "collcast", "serve", "--port", 0, "--allow-host", "Proxy.example"], stderr=subprocess.PIPE)
        port = int(server.stderr.readline().rsplit(":")[-1])
        for headers, status in (({"Host": "proxy.example"}, 200), ({"Origin": "https://proxy.example"}, 200), ({"Host": "other.example"}, 403)):
            self.assertEqual(self.reply(headers, port=port).status, status)

    def test_every_reply_has_the_protective_headers(self):
        for path in ("/", "/v1/predict", "/absent"):
            headers = self.reply({}, path).headers
            self.assertEqual((headers["X-Content-Type-Options"], headers["X-Frame-Options"]), ("nosniff", "DENY"))
            self.assertRegex(headers["Content-Security-Policy"], "default-src 'none'; script-src 'nonce-.*frame-ancestors 'none'")

    def test_work_stops_when_its_client_has_gone(self):
        def is_idle():
            before = self.cpu_ticks()
            time.sleep(0.3)
            return self.cpu_ticks() <= before + 2

        for path in LONG_WORK:
            self.start_long_work(path).close()
            wait_until(is_idle, seconds=5)
        self.assertEqual(self.reply({}).status, 200)

    def test_stalled_connections_shut_no_one_out_and_hold_up_no_end(self):
        stalled = [self.connect() for _ in range(300)]
        for connection in stalled:
            connection.send(b"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{")
        self.assertEqual(self.reply({}).status, 200)
        # The first of them has not been given up on to make room.
        stalled[0].sock.setblocking(False)
        self.assertRaises(BlockingIOError, stalled[0].sock.recv, 1)
        working = self.start_long_work("/v1/batch")
        self.server.terminate()
        self.assertEqual((working.getresponse().status, self.server.wait(10)), (503, 0))
