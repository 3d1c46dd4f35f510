from tests.support import make_agent


def test_html_in_names_memories_and_items_is_escaped_on_every_page(web, root):
    attack = "<script>alert(1)</script>"
    name = 'a"><img src=x> #?%'
    make_agent(
        root,
        name,
        f"## {attack}\n</textarea>{attack}\n",
        {"name": attack, "bio": attack, "systemPrompt": attack},
    )
    url = web.get("/").text.split('class="name" href="')[1].split('"')[0]
    web.post(f"{url}buffer/store/", {"item_content": attack, "tags": attack})
    for page in ("/", url, f"{url}template/", f"{url}history/", f"{url}history/1/", f"{url}blame/"):
        text = web.get(page).text
        assert "&lt;script&gt;" in text
        assert attack not in text
        assert "<img src=x>" not in text
