"""Two replicas behind a real nginx."""

import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from benchmarks.serving.processes import free_port, wait_until_ready
from tests.servers import PATIENCE, running_server, wait_for
from tests.service.tables import request_for

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
# Asking twice is harmless, so nginx may retry a POST on a connection that had just closed.
CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log error.log;
events {}
http {
    access_log off;
    client_body_temp_path tmp; proxy_temp_path tmp;
    fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
    upstream cvaformer {
        server 127.0.0.1:%d max_fails=0;
        server 127.0.0.1:%d max_fails=0;
        keepalive 32;
    }
    server {
        listen 127.0.0.1:%d;
        location / {
            proxy_pass http://cvaformer;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            proxy_next_upstream error non_idempotent;
        }
    }
}
"""


@contextmanager
def nginx(folder, ports):
    port = free_port()
    (folder / "nginx.conf").write_text(CONFIG % (*ports, port))
    with subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]) as process:
        try:
            assert wait_until_ready(f"http://127.0.0.1:{port}", process)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.mark.skipif(NGINX is None, reason="nginx is not installed")
def test_replicas_restart_in_turn_under_load_with_no_failed_request(models, site, tmp_path):
    request, done = request_for(site.tail(48), model="paper"), threading.Event()

    def keep_asking(url):
        with httpx.Client(timeout=PATIENCE, trust_env=False) as http:
            statuses = set()
            while not done.wait(0.005):
                statuses.add(http.post(f"{url}/forecast", json=request).status_code)
            return statuses

    def start(port):
        return stack.enter_context(running_server(models, "--port", port, "--drain-seconds", 1))

    def wait_for_traffic(replica):
        wait_for(lambda: replica.metric("requests_total", route="/forecast", status=200) > 20)

    with ExitStack() as stack:
        replicas = [start(0), start(0)]
        ports = [httpx.URL(replica.url).port for replica in replicas]
        url = stack.enter_context(nginx(tmp_path, ports))
        pool = stack.enter_context(ThreadPoolExecutor(4))
        stack.callback(done.set)
        callers = [pool.submit(keep_asking, url) for _ in range(4)]
        for replica, port in zip(replicas, ports, strict=True):
            wait_for_traffic(replica)
            replica.process.terminate()
            assert replica.process.wait(PATIENCE) == 0
            wait_for_traffic(start(port))
        done.set()
        assert [caller.result() for caller in callers] == [{200}] * 4
