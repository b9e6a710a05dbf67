"""A Redfish service on loopback, over TLS, that keeps count of what its clients do."""
import base64
import http.server
import json
import ssl
import subprocess
import threading

from support import SHARED_DATA

ROOT = "/redfish/v1"
SESSIONS = ROOT + "/SessionService/Sessions"
USER, PASSWORD = "watcher", 'r3d"fish\\Secret'
MOCKUPS = SHARED_DATA / "devices" / "redfish"


def make_certificate(folder):
    """A self-signed certificate for 127.0.0.1, and its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:prime256v1", "-nodes", "-days", "2", "-subj", "/CN=bmc",
                    "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate],
                   check=True, capture_output=True)
    return certificate, key


def link(path):
    return {"@odata.id": path}


def collection(path, members):
    """The collection, with one member on each page, and its members."""
    tree = {f"{path}/{name}": member for name, member in members.items()}
    for place, name in enumerate(members):
        page = {"Members": [link(f"{path}/{name}")], "Members@odata.count": len(members)}
        if place + 1 < len(members):
            page["Members@odata.nextLink"] = f"{path}?$skip={place + 1}"
        tree[f"{path}?$skip={place}" if place else path] = page
    return tree


def service(**chassis):
    """A tree of chassis. A key that starts with / is a resource of its own, linked from there."""
    tree = {ROOT: {"Chassis": link(ROOT + "/Chassis"), "Links": {"Sessions": link(SESSIONS)}}}
    members = {}
    for name, keys in chassis.items():
        members[name] = {"ChassisType": "RackMount"}
        for key, value in keys.items():
            path = f"{ROOT}/Chassis/{name}{key}"
            if key == "/Sensors":
                tree.update(collection(path, value))
            elif key.startswith("/"):
                tree[path] = value
            members[name][key.lstrip("/")] = link(path) if key.startswith("/") else value
    return {**tree, **collection(ROOT + "/Chassis", members)}


def drawing(watts, **more):
    """A chassis for service()."""
    return {"/EnvironmentMetrics": {"PowerWatts": {"Reading": watts}}, **more}


def pdu(metrics, outlets):
    equipment = ROOT + "/PowerEquipment"
    unit = equipment + "/RackPDUs/1"
    tree = service()
    tree[ROOT]["PowerEquipment"] = link(equipment)
    keys = {"Metrics": link(unit + "/Metrics"), "Outlets": link(unit + "/Outlets")}
    return {**tree, equipment: {"RackPDUs": link(equipment + "/RackPDUs")},
            unit + "/Metrics": metrics, **collection(equipment + "/RackPDUs", {"1": keys}),
            **collection(unit + "/Outlets", outlets)}


def mockups():
    """The DMTF's examples, by their paths."""
    resources = [json.loads(path.read_text()) for path in MOCKUPS.glob("*.json")]
    return {resource["@odata.id"].rstrip("/"): resource for resource in resources}


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def reply(self, status, body=None, headers=None):
        data = json.dumps(body or {}).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def is_known(self):
        basic = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        if self.headers["Authorization"]:
            self.server.basic_requests += 1
            return self.headers["Authorization"] == basic
        return self.headers["X-Auth-Token"] in self.server.sessions.values()

    def do_GET(self):
        path = self.path.rstrip("/")
        if path != ROOT and not self.is_known():
            return self.reply(401)
        resource = self.server.tree.get(path, 404)
        resource = resource() if callable(resource) else resource
        if isinstance(resource, str):
            return self.reply(307, headers={"Location": resource})
        return self.reply(resource) if isinstance(resource, int) else self.reply(200, resource)

    def do_POST(self):
        server = self.server
        form = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.logins += 1
        if self.path != SESSIONS or server.sessions_status:
            return self.reply(server.sessions_status or 404)
        if form != {"UserName": USER, "Password": PASSWORD}:
            return self.reply(401, {"error": {"message": f"{form} is wrong"}})
        path, token = f"{SESSIONS}/{server.logins}", f"sessionToken{server.logins}"
        server.sessions[path] = token
        return self.reply(201, headers={"X-Auth-Token": token, "Location": server.url + path})

    def do_DELETE(self):
        if self.server.refused_logouts:
            self.server.refused_logouts -= 1
            return self.reply(503)
        known = self.is_known() and self.server.sessions.pop(self.path, None)
        return self.reply(200 if known else 401)


class RedfishMock(http.server.ThreadingHTTPServer):
    """In the tree, a number is a status, a text a redirect, and a function gives any of them."""

    def __init__(self, tree, certificate=None, sessions_status=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.tree, self.sessions_status = tree, sessions_status
        self.sessions = {}
        self.connections = self.logins = self.basic_requests = self.refused_logouts = 0
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True,
                                              do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def verify_request(self, *_):
        self.connections += 1
        return True

    def handle_error(self, *_):
        """Clients hang up on a certificate that they doubt, and on a reply that is late."""

    def stop(self):
        self.shutdown()
        self.server_close()
