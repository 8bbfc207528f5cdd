import http.client
import json
import re
import subprocess

from support import BUILD, EXAMPLES, CommandTest


class ServerTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.collcast("fit", EXAMPLES / "pingpong.csv", "--name", "</script><img src=x onerror=alert(1)>/*DATA*/", "-o", "ours.json")
        self.server = self.start([BUILD / "collcast", "serve", "--port", "0", "--machine", "ours.json"], stderr=subprocess.PIPE)
        self.port = int(re.fullmatch(r"listening on http://127\.0\.0\.1:(\d+)\n", self.server.stderr.readline())[1])

    def call(self, path, body=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=100)
        connection.request("GET" if body is None else "POST", path, body if body is None or isinstance(body, str) else json.dumps(body))
        response = connection.getresponse()
        reply = json.load(response)
        connection.close()
        return response.status, reply
