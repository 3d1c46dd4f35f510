from tests.support import make_agent

HTMX = {"HX-Request": "true"}


def test_the_buffer_panel_explains_capacity_interference_eviction_and_expiry(web, root):
    make_agent(root, config={"personality": {"conscientiousness": 0.9}})
    for number in range(8):
        item = {"item_content": f"item {number}", "tags": "plan" if number > 5 else "", "priority": "low"}
        page = web.post("/agents/ada/buffer/store/", item, headers=HTMX).text
    assert "Conscientiousness 0.90" in page
    assert "Both are episodic and tagged plan" in page
    assert "7 of 7" in page
    web.post("/agents/ada/buffer/store/", {"item_content": "faint", "priority": "background"})
    assert "as the weakest, at 0.10: faint" in web.get("/agents/ada/").text
    assert web.get("/agents/ada/buffer/", {"tag": "plan"}, headers=HTMX).context["picture"].matching == 2
    web.post("/agents/ada/buffer/tick/")
    assert web.post("/agents/ada/buffer/tick/", headers=HTMX).text.count("Expired") == 7


def test_a_tick_that_cannot_consolidate_still_passes_and_says_why(web, root):
    config = {"workingMemoryBuffer": {"autoConsolidateTicks": 1}}
    make_agent(root, text=b"- caf\xe9\n", config=config)
    web.post("/agents/ada/buffer/store/", {"item_content": "keep me", "priority": "critical"})
    response = web.post("/agents/ada/buffer/tick/", follow=True)
    assert response.status_code == 200
    assert "One tick passed. Item" in response.text
    assert "could not be consolidated. working-memory.md is not valid UTF-8" in response.text


def test_the_page_opens_on_the_session_that_was_used_last_unless_one_is_named(web, root):
    make_agent(root)
    for session in ("earlier", "later"):
        web.post(f"/agents/ada/buffer/store/?session={session}", {"item_content": f"said {session}"})
    page = web.get("/agents/ada/").text
    assert "## Active Context\n- said later" in page
    assert 'name="session" value="later"' in page
    assert "buffer/tick/?session=later" in page
    assert "said later" not in web.get("/agents/ada/?session=default").text
    assert "Active Context\n- said earlier" in web.get("/agents/ada/?session=earlier").text
