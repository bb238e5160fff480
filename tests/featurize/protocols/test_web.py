import pytest

from tests.support.conversations import Conversation, client, in_pieces, server

BASIC = "Authorization: Basic Ym9iOng="
COOKIE = "Cookie: " + "x" * 400


def request(*headers, line="GET /", body=""):
    return client("\r\n".join([f"{line} HTTP/1.1", "Host: lab.test", *headers, "", body]))


def response(status, body=""):
    return server(f"HTTP/1.1 {status} Reason\r\nServer: test\r\n\r\n{body}")


def ntlm(message_type):
    return request(f"Authorization: NTLM TlRMTVNTUAA{message_type}AAAA")


@pytest.mark.parametrize("piece", [1, 20, 1000])
@pytest.mark.parametrize(
    ("segments", "failures"),
    [
        ([request(), response(401), request(BASIC), response(200)], 0),
        ([request(COOKIE, BASIC), response(401)] * 3, 3),
        ([request(f"Proxy-{BASIC}"), response(407)], 1),
        ([request("authorization: digest username=bob"), response(401)], 1),
        ([request(), response(401), ntlm("B"), response(401), ntlm("D"), response(200)], 0),
        ([ntlm("B"), response(401), ntlm("D"), response(401)], 1),
        ([request("Authorization: Negotiate YIIF"), response(401)], 0),
        ([request(BASIC), response(404)], 0),
        ([request(line="POST /login", body="password=x"), response(403)], 1),
        ([request(line="POST /upload", body=f"a\r\n{BASIC}\r\n"), response(401)], 0),
    ],
)
def test_only_rejected_credentials_are_failures(segments, failures, piece):
    split = [part for each in segments for part in (in_pieces([each], piece) if each[0] else [each])]
    assert Conversation(80, split).failures == failures


def test_headers_lost_to_the_snap_length():
    exchange = [request(COOKIE, BASIC), response(401)]
    assert Conversation(8080, exchange * 2, snap=190).failures == 0
    assert Conversation(8080, exchange * 10, snap=190).failures == 8


def test_logged_in_unless_challenged():
    assert Conversation(80, [request(), response(404)]).columns == {"logged_in": 1}
    assert Conversation(80, [request()]).columns == {"logged_in": 1}
    assert Conversation(80, [request(), response(401)]).columns == {}


def test_password_forms_are_attempts():
    form = [request(line="POST /account", body="user=bob&Password=x"), response(200)]
    cut_form = [request(COOKIE, line="POST /wp-login.php", body="pwd=x"), response(200)]
    other = [request(line="POST /basket", body="item=3"), response(200)]
    assert Conversation(80, form * 4 + other).session["login_attempts"] == 4
    assert Conversation(80, cut_form * 4).session["login_attempts"] == 4
    assert Conversation(80, cut_form * 4, snap=190).session["login_attempts"] == 4


def test_attack_strings():
    segments = [request(line="GET /../../etc/passwd"), response(400), request("User-Agent: () { :; }; id")]
    assert Conversation(80, segments).columns == {"logged_in": 1, "hot": 2, "num_access_files": 1}


def test_bodies_count_for_nothing():
    text = "Login incorrect\r\nroot# cat /etc/shadow\r\nGET /../../etc/passwd HTTP/1.1\r\n"
    segments = [request(line="POST /notes", body=text), client(text), response(200, text), server(text)]
    assert Conversation(80, segments).columns == {"logged_in": 1}


@pytest.mark.parametrize(("line", "status"), [("CONNECT lab.test:443", 200), ("GET /socket", 101)])
def test_tunnels_are_ignored(line, status):
    assert Conversation(3128, [request(line=line), response(status)]).session["ignored"]


def test_requests_and_refusals_when_pipelined():
    requests = client(b"".join(request(line=f"GET /{path}")[1] for path in "abcd"))
    responses = server(b"".join(response(status, "page")[1] for status in (404, 200, 403, 401)))
    assert Conversation(7000, [requests, responses] * 2).counts("requests", "refusals", "new_refusals") == (
        8,
        4,
        2,
    )


@pytest.mark.parametrize("snap", [None, 30])
def test_polling_a_missing_page_is_not_a_search(snap):
    def counts(lines):
        segments = [each for line in lines for each in (request(line=line), response(404))]
        return Conversation(80, segments, snap=snap).counts("requests", "refusals", "new_refusals")

    assert counts(f"GET /missing?time={number}" for number in range(9)) == (9, 9, 1)
    assert counts(f"GET /{number}" for number in range(9)) == (9, 9, 9)


def test_a_proxys_challenge_to_a_login_form_is_no_failure():
    post = request(line="POST /login", body="password=x")
    assert Conversation(3128, [post, response(407)] * 3).failures == 0
    assert Conversation(3128, [request(f"Proxy-{BASIC}"), response(401)]).failures == 0


def test_a_remote_call_that_returns_a_value_has_logged_in():
    call = request(line="POST /xmlrpc.php", body="<methodCall>wp.getUsersBlogs")
    conversation = Conversation(80, [call, response(200, "<methodResponse><params>")])
    assert conversation.counts("login_failures", "authenticated") == (0, 1)
