"""Asks the real Prometheus the dashboard's queries, of metrics that a live daemon gave."""

import contextlib
import http.server
import json
import re
import socket
import subprocess
import threading
import urllib.parse
import urllib.request

from support.cli import wait_for
from support.paths import SOURCE


def dashboard_queries():
    """Those of its panels, and what fills its menus; each must give the labels that it shows."""
    dashboard = json.loads((SOURCE / "conf/dashboard.json").read_text())
    values = {"$instance": ".*", "$vm": ".*", "$__rate_interval": "1m"}
    asked = [
        (target["expr"], re.findall(r"{{(\w+)}}", target["legendFormat"]))
        for panel in dashboard["panels"]
        for target in panel["targets"]
    ]
    for menu in dashboard["templating"]["list"]:
        if menu["type"] == "query":
            metric, label = re.fullmatch(r"label_values\((.*), (\w+)\)", menu["query"]).groups()
            asked.append((metric, [label]))
    queries = [
        f"({query}) unless on ({label}) vector(1)" for query, labels in asked for label in labels
    ]
    for name, value in values.items():
        queries = [query.replace(name, value) for query in queries]
    return queries


@contextlib.contextmanager
def _serving(metrics):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(metrics.encode())

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def unanswered(metrics, queries, folder):
    """The queries that give no data once `metrics` has been scraped three times."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        web = f"127.0.0.1:{spare.getsockname()[1]}"
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(query):
        address = f"http://{web}/api/v1/query?{urllib.parse.urlencode({'query': query})}"
        with opener.open(address, timeout=30) as reply:
            return json.load(reply)["data"]["result"]

    def scraped():
        with contextlib.suppress(OSError):
            return ask("sum_over_time(up[1m]) >= 3")

    with _serving(metrics) as port:
        (folder / "prometheus.yml").write_text(f"""
            global: {{scrape_interval: 1s}}
            scrape_configs: [{{job_name: a, static_configs: [targets: ["127.0.0.1:{port}"]]}}]""")
        command = ["prometheus", f"--web.listen-address={web}", "--config.file=prometheus.yml"]
        command.append("--storage.tsdb.path=data")
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
            try:
                wait_for(scraped, 120, "three scrapes", 0.3)
                return [query for query in queries if not ask(query)]
            finally:
                process.terminate()
