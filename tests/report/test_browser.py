import contextlib
import dataclasses
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import jaxctx


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def opened(browser):
    """A page that must neither ask for anything nor log an error."""

    @contextlib.contextmanager
    def open_page(path, width=1300, **options):
        faults, requests = [], []
        page = browser.new_page(offline=True, viewport={"width": width, "height": 900}, **options)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        yield page
        page.close()
        assert (faults, requests) == ([], [path.as_uri()])

    return open_page


def numbers(page, selector):
    texts = page.locator(selector).all_inner_texts()
    return [float(text.replace("\N{MINUS SIGN}", "-")) for text in texts]


def visit_everything(page):
    """Pick every list, case, item and chart. Returns all the text that was shown."""
    return page.evaluate("""() => {
      let text = "";
      const each = (selector, then) => document.querySelectorAll(selector).forEach((input) => {
        input.click();
        text += document.querySelector("#viewer").textContent;
        then?.();
      });
      const firstCases = "#cases label:nth-child(-n+3) input";
      each("#lists input", () => each(firstCases, () => each("#items input")));
      for (const menu of document.querySelectorAll("select")) {
        for (const option of menu.options) {
          option.selected = true;
          menu.dispatchEvent(new Event("change"));
        }
      }
      return text + document.querySelector("main").textContent;
    }""")


def test_a_clicked_box_shows_votes_that_add_up_to_its_score(demo, opened):
    with opened(demo.folder / "jaxctx-demo" / "boxes.html") as page:
        tag = page.locator("figure").nth(1).locator(".tag").last
        _, name, score = tag.inner_text().split()
        tag.click()
        assert re.fullmatch(rf"{name}: \S+ → {score}", page.locator("#why h3").inner_text())
        *parts, total = numbers(page, "#why .number")
        assert sum(parts) == pytest.approx(total, abs=0.05)
        assert 1 / (1 + np.exp(-total)) == pytest.approx(float(score), abs=0.01)
        assert page.locator(".box.voter").count() > 0
        assert page.locator(".canvas img").first.evaluate("image => image.naturalWidth") > 0


def test_a_clicked_region_shows_its_own_shares(made_up_regions, opened, tmp_path):
    numbered = np.full((60, 80), 7)
    numbered[5:25, 50:75] = 9  # a hole in the first region
    explanation = made_up_regions(numbered, images=1)
    jaxctx.write_region_page(explanation, tmp_path / "page.html")
    with opened(tmp_path / "page.html") as page:
        picture = page.locator(".canvas").nth(1)
        frame = picture.bounding_box()
        for place, (x, y) in enumerate([(0.2, 0.7), (0.8, 0.25)]):
            picture.click(position={"x": x * frame["width"], "y": y * frame["height"]})
            shares = explanation.images[0].shares[place]
            assert page.locator("#why h3").inner_text().startswith(f"Region {[7, 9][place]}:")
            assert numbers(page, "#why .number")[-3:] == pytest.approx(
                [*shares, sum(shares)], abs=0.01
            )


@pytest.mark.parametrize("kind", ["boxes", "regions"])
def test_the_keyboard_reaches_everything(demo, opened, kind):
    with opened(demo.folder / "jaxctx-demo" / f"{kind}.html") as page:

        def changes(selector, *keys):
            before = page.locator(selector).first.inner_html()
            for key in keys:
                page.keyboard.press(key)
            return page.locator(selector).first.inner_html() != before

        assert changes("#list-note", "Tab", "ArrowRight")
        assert changes("#list-note", "ArrowLeft")
        assert changes("#image-name", "Tab", "ArrowRight")
        assert changes("#panels", "Tab", "ArrowLeft")
        assert kind == "regions" or changes("#panels", "Tab", "Space")
        assert changes("#why", "Tab", "ArrowDown")
        page.locator(".grid").first.focus()
        assert changes(".readout", "ArrowDown")


def test_light_and_dark_follow_the_system(demo, opened):
    for scheme in "light", "dark":
        with opened(demo.folder / "jaxctx-demo" / "boxes.html", color_scheme=scheme) as page:
            style = page.evaluate("getComputedStyle(document.body)")
            ink, paper = (
                int(re.search(r"\d+", style[key])[0]) for key in ("color", "backgroundColor")
            )
            assert (paper - ink) * (1 if scheme == "light" else -1) > 180


@pytest.mark.parametrize("kind", ["boxes", "regions"])
@pytest.mark.parametrize("width", [400, 1300])
def test_names_stay_text_and_80_classes_fit(
    made_up_boxes, made_up_regions, hostile, opened, tmp_path, kind, width
):
    path = tmp_path / "page.html"
    if kind == "boxes":
        explanation, truth = made_up_boxes(100, 80, names=hostile)
        jaxctx.write_box_page(explanation, path, truth=truth)
    else:
        names = [*hostile, *(f"class {i}" for i in range(80 - len(hostile)))]
        jaxctx.write_region_page(made_up_regions(np.arange(12).reshape(3, 4), names), path)
    with opened(path, width) as page:
        text = visit_everything(page)
        assert all(name in text for name in hostile[:5])
        assert not re.search(r"undefined|NaN|\[object", text)
        assert page.evaluate("[window.hacked, document.scripts.length]") == [None, 2]
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        headings = page.locator(".grid").last.locator("[scope=col]")
        assert headings.count() == 80
        assert headings.last.bounding_box()["width"] >= 12


def test_a_fused_box_shows_its_sources(made_up_boxes, opened, tmp_path):
    explanation, truth = made_up_boxes(sources=2)
    shares = np.tile([1.0, 0.0], (len(explanation.base), 1))
    explanation = dataclasses.replace(
        explanation, source_chances=0.8 * shares, source_shares=shares
    )
    sources = {"<b>big</b>": explanation.before, "small": explanation.after}
    jaxctx.write_box_page(explanation, tmp_path / "page.html", truth=truth, sources=sources)
    with opened(tmp_path / "page.html") as page:
        rows = page.locator("#why > .bars li").all_text_contents()
        assert rows == ["<b>big</b>chance 0.80, 100% of the corners", "smallno such box"]
        card = page.locator("article", has_text="Share of the corners")
        assert card.locator(".number").all_inner_texts() == ["100%", "0%"]
