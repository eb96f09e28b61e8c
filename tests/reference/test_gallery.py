import html
import re

import numpy as np
import pytest
import torch
from browser import NARROW, WIDE, chromium, open_page, scrolls_sideways  # noqa: F401
from made_up_results import made_up  # noqa: F401

import nonlin
from nonlin import NonlinError
from nonlin.catalogue.properties.traits import traits_by_name
from nonlin.reference.gallery import gallery

HOSTILE = '<img src=x> & "{{ 1 }}" ../$a$'
X = np.concatenate([np.linspace(-12, 12, 97), [-200, 1e-5, 200]])


@pytest.fixture(scope="module")
def site(made_up, tmp_path_factory):  # noqa: F811
    extras = [f"{HOSTILE}: x/(x - 2)", "x*tanh(b*x); b=learn(1, per_channel=True)", "ReLU"]
    return gallery(tmp_path_factory.mktemp("site"), extras).parent


def run_listing(page, target):
    """Execute the code as it stands on the page, and return the names that it defines."""
    [markup] = re.findall(f'data-target="{target}"><pre>(.*?)</pre>', page.read_text("utf-8"), re.S)
    code = html.unescape(re.sub("<.*?>", "", markup))
    assert ("nonlin" in code) == (target == "nonlin")
    exec(code, names := {})
    return names


@pytest.mark.parametrize("name", nonlin.names())
def test_the_code_on_each_page_computes_the_function(site, name):
    f, page = nonlin.get(name), site / f"{name}.html"
    code = run_listing(page, "numpy")
    np.testing.assert_allclose(code[name](X), f(X), rtol=1e-12, atol=1e-290)
    np.testing.assert_allclose(
        code[f"{name}_derivative"](X), f.derivative(X), rtol=1e-12, atol=1e-290
    )

    x = torch.tensor(X, requires_grad=True)
    y = run_listing(page, "torch")[name](x)
    y.sum().backward()
    np.testing.assert_allclose(y.detach(), f(X), rtol=1e-9, atol=1e-15)
    np.testing.assert_allclose(x.grad, f.derivative(X), rtol=1e-9, atol=1e-15)

    assert run_listing(page, "nonlin")["f"] == f


def test_a_page_has_the_functions_scorecard_or_the_command_that_makes_one(site, tmp_path):
    def results(name):
        page = (site / f"{name}.html").read_text("utf-8")
        return re.search('<section id="results">(.*?)</section>', page, re.S)[1]

    rows = re.findall('<tr>\n<th scope="row">(.*?)</tr>', results("silu"), re.S)
    placings = nonlin.bench("silu", out=tmp_path).placings.values()
    for row, placing in zip(rows, placings, strict=True):
        verdicts = placing.against_usual, placing.against_best
        assert re.findall(r'"mark (\w+)"', row) == [
            v.outcome if v else "baseline" for v in verdicts
        ]
        assert f"{placing.rank} of {placing.ranked}" in row
        assert placing.board.metric.number(placing.score.mean) in row
    assert "relu is unfit for pde" in results("relu")
    assert "nonlin bench softsign" in results("softsign")


def test_the_leaderboard_is_linked_and_links_to_each_function(site):
    assert 'href="leaderboard.html"' in (site / "index.html").read_text("utf-8")
    page = (site / "leaderboard.html").read_text("utf-8")
    for (_, name), placing in nonlin.bench().placings.items():
        assert (f'href="{name}.html"' in page) == (name != "swiglu")
        assert not placing.score or placing.board.metric.number(placing.score.mean) in page


def test_the_code_for_gelu_is_pytorchs_gelu(site):
    expected = torch.nn.functional.gelu(torch.tensor(X))
    np.testing.assert_allclose(
        run_listing(site / "gelu.html", "numpy")["gelu"](X), expected, atol=1e-14
    )


def test_the_module_on_a_page_learns_what_the_function_does(site):
    names = run_listing(site / "prelu.html", "module")
    (layer,) = (
        cls() for cls in names.values() if isinstance(cls, type) and cls.__module__ == "builtins"
    )
    np.testing.assert_allclose(layer(torch.tensor(X)).detach(), nonlin.get("prelu")(X))
    assert len(list(layer.parameters())) == 1


def test_pieces_are_shown_with_conditions_that_do_not_overlap(site):
    assert r"\text{if } 0 \le x < 1" in html.unescape((site / "spline.html").read_text("utf-8"))


def test_a_users_formula_gets_a_page_and_a_known_one_is_not_repeated(site):
    first, second = sorted(site.glob("own-*.html"))
    assert "pole at 2" in first.read_text("utf-8")
    assert run_listing(first, "numpy")["activation"](4) == 2
    assert run_listing(second, "nonlin")["layer"].learned_values() == {"b": [1.0] * 64}


def test_every_link_leads_to_a_file_of_the_site(site):
    pages = [page.read_text("utf-8") for page in site.glob("*.html")]
    targets = {target for page in pages for target in re.findall('(?:href|src)="([^"#]+)', page)}
    assert targets - {"data:,"} == {file.name for file in site.iterdir()}
    assert not any("<img" in page for page in pages)


def test_the_font_carries_its_credit(site):
    assert "SIL Open Font License" in (site / "gallery.css").read_text("utf-8")


def test_a_gallery_can_be_written_again(site):
    before = (site / "relu.html").read_text("utf-8")
    (site / "relu.html").write_text(before[:400], "utf-8")
    gallery(site, [f"{HOSTILE}: x/(x - 2)", "x*tanh(b*x); b=learn(1, per_channel=True)"])
    assert (site / "relu.html").read_text("utf-8") == before


def test_other_files_are_never_written_over(tmp_path):
    (tmp_path / "index.html").write_text("my home page")
    with pytest.raises(NonlinError, match="would be lost"):
        gallery(tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["my home page"]
    with pytest.raises(NonlinError, match="Cannot write"):
        gallery(tmp_path / "index.html")


def test_an_activation_shows_itself_in_a_notebook():
    shown = nonlin.get(f"{HOSTILE}: leaky_relu(alpha=0.2)")._repr_html_()
    assert "at 0, slope 0.2 to 1" in shown
    assert (shown.count('role="img"'), shown.count('class="equation"')) == (2, 3)
    assert "<img" not in shown
    assert HOSTILE in html.unescape(shown)


def shown(page):
    return page.locator(".cards li:visible strong").all_text_contents()


def found(page, query):
    page.fill("[type=search]", query)
    return shown(page)


def catalogue_with(wanted, unwanted):
    traits = {name: traits_by_name(name) for name in nonlin.names()}
    return {name for name, has in traits.items() if wanted in has and unwanted not in has}


@pytest.mark.heavy
def test_a_name_comes_first_however_it_is_spelled(site, open_page):  # noqa: F811
    page = open_page(site / "index.html")
    assert len(shown(page)) == len(nonlin.names()) + 2
    for name in nonlin.names():
        assert found(page, name)[0] == name
    for query, name in {
        "Hard-SiLU": "hard_swish",
        "LeakyReLU ": "leaky_relu",
        "exp": "exponential",
    }.items():
        assert found(page, query)[0] == name
    in_name = ["gelu" in name for name in found(page, "GELU")]
    assert not in_name[-1]  # Its note speaks of GELU.
    assert in_name == sorted(in_name, reverse=True)
    assert found(page, "no such words") == []
    assert page.text_content("output") == "No function matches."


@pytest.mark.heavy
def test_a_word_can_be_negated(site, open_page):  # noqa: F811
    page = open_page(site / "index.html")
    expected = catalogue_with("smooth", "monotonic")
    assert {"gelu", "silu", "mish"} < expected
    for negation in ("not ", "but not ", "non-", "non", "-", "!"):
        assert set(found(page, f"smooth {negation}monotonic")) & set(nonlin.names()) == expected
    names = set(found(page, "saturating unbounded")) & set(nonlin.names())
    assert names == catalogue_with("saturating", "bounded")
    assert "hard_tanh" in set(found(page, "hard")) - set(found(page, "hard not tanh"))


@pytest.mark.heavy
def test_filters_can_be_negated_and_live_in_the_address(site, open_page):  # noqa: F811
    page = open_page(site / "index.html")
    page.fill("[type=search]", "hard")
    page.get_by_role("button", name="bounded").click()
    assert shown(page) == ["hard_tanh", "hard_sigmoid"]
    page.get_by_text("hard_tanh").click()
    assert page.text_content("h1") == "hard_tanh"
    page.go_back()
    page.get_by_role("button", name="bounded").click()
    unbounded = shown(page)
    assert "hard_swish" in unbounded
    assert "hard_tanh" not in unbounded

    other = open_page(site / "gelu.html")
    other.goto(page.url)
    assert shown(other) == unbounded
    other.get_by_role("button", name="not bounded").click()
    assert {"hard_swish", "hard_tanh"} < set(shown(other))


def drawn(page, figure):
    """The points of each line in a chart, in the units that its axes' labels give."""
    chart = page.locator("figure > svg").nth(figure)

    def scale(anchor, axis):
        labels = chart.locator(f"text[text-anchor={anchor}]").all()
        ticks = [
            (float(t.get_attribute(axis)), float(t.text_content().replace("−", "-")))
            for t in labels
        ]
        return np.poly1d(np.polyfit(*zip(*ticks, strict=True), 1))

    paths = [line.get_attribute("d") for line in chart.locator(".line").all()]
    points = [np.array(re.findall(r"[ML](\S+) ([^ML]+)", path), float).T for path in paths]
    return [(scale("middle", "x")(x), scale("end", "y")(y)) for x, y in points]


@pytest.mark.heavy
@pytest.mark.parametrize("query", ["tanh, gelu_10 mish", "tanh vs GELU 10 and mish"])
def test_several_names_lead_to_shared_axes(query, site, open_page):  # noqa: F811
    names = ["tanh", "gelu_10", "mish"]
    page = open_page(site / "index.html")
    assert set(found(page, query)[:3]) == set(names)
    page.keyboard.press("Enter")
    page.wait_for_url("**/compare.html#tanh,gelu_10,mish")
    for name, (x, y) in zip(names, drawn(page, 0), strict=True):
        assert (x[0], x[-1]) == pytest.approx((-12, 12), abs=0.01)
        np.testing.assert_allclose(y, nonlin.get(name)(x), atol=0.02)
    x, slope = drawn(page, 1)[2]
    np.testing.assert_allclose(slope, nonlin.get("mish").derivative(x), atol=0.01)


@pytest.mark.heavy
def test_a_comparison_is_picked_changed_and_sent(site, open_page):  # noqa: F811
    page = open_page(site / "index.html")
    found(page, "img")
    page.locator(".pick input").first.check()
    found(page, "relu")
    page.get_by_label("Compare relu", exact=True).check()
    page.click("#together")
    page.select_option("#add", "step")
    page.get_by_label("Remove relu", exact=True).click()

    other = open_page(site / "gelu.html", NARROW)
    other.goto(page.url + ",unknown,constructor,step")
    assert other.text_content("h1") == f"{HOSTILE}, step"
    assert len(drawn(other, 0)) == 2
    assert not scrolls_sideways(other)


@pytest.mark.heavy
@pytest.mark.parametrize("clipboard", ["undefined", "{writeText: () => Promise.reject()}"])
def test_without_a_clipboard_the_code_is_selected(clipboard, site, open_page):  # noqa: F811
    page = open_page(site / "mish.html")
    page.evaluate(f"void Object.defineProperty(navigator, 'clipboard', {{value: {clipboard}}})")
    page.locator(".listings button:visible").click()
    page.get_by_text("Selected").wait_for()
    assert page.evaluate("`${getSelection()}`").strip() == nonlin.get("mish").code("numpy").strip()


SMALLEST_TYPE = """Math.min(...[...document.querySelectorAll("mi, mn, mo, mtext")].map(
    (token) => parseFloat(getComputedStyle(token).fontSize)))"""
CUT_OFF = """[...document.querySelectorAll(".equation, pre")].filter((box) =>
    box.scrollWidth > box.clientWidth + 1 ||
    (box.matches("pre") && box.scrollHeight > box.clientHeight + 1)
).length"""
# Each text's brightness, and that of the nearest background behind it.
CONTRASTS = """() => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d");
    const luminance = (colour) => {
        canvas.fillStyle = colour;
        canvas.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(
            (v) => ((v / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b;
    };
    const behind = (element) => {
        const colour = getComputedStyle(element).backgroundColor;
        return colour === "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : colour;
    };
    return [...document.body.querySelectorAll("*")]
        .filter((element) => !element.children.length && element.textContent.trim())
        .map((element) => [getComputedStyle(element).color, behind(element)].map(luminance));
}"""


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("media", "scheme", "is_dark"),
    [("screen", "light", False), ("screen", "dark", True), ("print", "dark", False)],
)
def test_text_stands_out_in_light_dark_and_print(media, scheme, is_dark, site, open_page):  # noqa: F811
    page = open_page(site / "index.html")
    page.emulate_media(media=media, color_scheme=scheme)
    for address in (
        "index.html#smooth=yes&bounded=no&compare=gelu",
        "gelu.html",
        "compare.html#elu",
        "leaderboard.html",
    ):
        page.goto(f"{site.as_uri()}/{address}")
        text, background = np.array(page.evaluate(CONTRASTS)).T + 0.05
        assert np.maximum(text / background, background / text).min() > 4.5, address
        assert (np.median(background) < 0.5) == is_dark


@pytest.mark.heavy
def test_the_button_copies_the_chosen_code(site, open_page):  # noqa: F811
    page = open_page(site / "mish.html")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_text("PyTorch", exact=True).click()
    page.locator(".listings button:visible").click()
    page.get_by_text("Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == nonlin.get("mish").code("torch")


@pytest.mark.heavy
def test_every_page_is_legible_wide_narrow_and_in_print(site, open_page):  # noqa: F811
    page = open_page(site / "index.html")
    for file in site.glob("*.html"):
        page.goto(file.as_uri())
        for width in WIDE, NARROW:
            page.set_viewport_size({"width": width, "height": 900})
            assert not scrolls_sideways(page), (file.name, width)
            assert page.evaluate(SMALLEST_TYPE) >= 10, (file.name, width)
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 700, "height": 900})  # A4, less its margins
        assert not page.evaluate(CUT_OFF), file.name
        page.emulate_media(media="screen")


@pytest.mark.heavy
def test_a_brace_stretches_over_its_cases(site, open_page):  # noqa: F811
    page = open_page(site / "spline.html")
    brace, cases = (page.locator(part).first.bounding_box() for part in ('mo:text("{")', "mtable"))
    assert brace["height"] >= 0.9 * cases["height"]
