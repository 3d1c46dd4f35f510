"""The Connect tab's snippets, as a person would copy them."""

import html
import re
from contextlib import contextmanager

import httpx2
from django.utils.html import strip_tags

_SNIPPET = re.compile(r'<pre id="snippet-(\w+)".*?>(.*?)</pre>', re.DOTALL)


def snippets_in(page):
    return {name: html.unescape(strip_tags(code)) for name, code in _SNIPPET.findall(page)}


def set_up_lines(page):
    """The lines of all steps. Of an example program, only the marked lines are set-up."""
    steps = [
        re.findall("<mark>(.*?)</mark>", code, re.DOTALL) or [code] for _, code in _SNIPPET.findall(page)
    ]
    return [line for parts in steps for part in parts for line in html.unescape(part).splitlines()]


@contextmanager
def connect_tab(server, agent_id="ada", **token):
    """Makes a token. Yields a function from a client and further choices to its snippets."""
    with httpx2.Client(follow_redirects=True, timeout=30) as browser:
        browser.get(server.link)
        url = f"{server.url}/agents/{agent_id}/connect/"
        form = {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}
        form["secret"] = re.search(r'id="secret">(\w+)<', browser.post(url, data=form | token).text)[1]

        def choose(client, **choices):
            return snippets_in(browser.post(url, data=form | {"client": client} | choices).text)

        yield choose
