"""Reads the server's pages without a browser."""

import html
import re
import shlex


def get(site, address, status=200, **parameters):
    response = site.get(address, params=parameters or None)
    assert response.status_code == status, f"{response.url}: {response.text[-1500:]}"
    return response.text


def found(pattern, page):
    matches = re.findall(pattern, page, re.DOTALL)
    return [html.unescape(m) if isinstance(m, str) else (*map(html.unescape, m),) for m in matches]


def figure_links(page):
    """Each link's address, the total that it names, and the figure that was clicked."""
    return set(found(r'href="([^"]*)" data-measure="([^"]*)" data-figure="([^"]*)"', page))


def totals(page):
    return dict(found(r'data-total="([^"]*)">([^<]*)<', page))


def listed_ids(page):
    return found(r'<tr data-id="([^"]*)"', page)


def all_pages(site, address):
    while address:
        yield (page := get(site, address))
        address = next(iter(found(r'rel="next" href="([^"]*)"', page)), None)


def shown_options(page):
    """The options that the page offers for a command, as a shell would pass them."""
    (options,) = found(r'<code id="where"[^>]*>(.*?)</code>', page)
    return shlex.split(options)
