import html
import re

import numpy as np
import pytest
import torch
from browser import NARROW, WIDE, chromium, open_page, scrolls_sideways  # noqa: F401

import nonlin
from nonlin import NonlinError
from nonlin.reference.gallery import gallery

HOSTILE = '<img src=x> & "{{ 1 }}" ../$a$'
X = np.concatenate([np.linspace(-12, 12, 97), [-200, 1e-5, 200]])


@pytest.fixture(scope="module")
def site(tmp_path_factory):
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


def test_the_code_for_gelu_is_pytorchs_gelu(site):
    expected = torch.nn.functional.gelu(torch.tensor(X))
    np.testing.assert_allclose(
        run_listing(site / "gelu.html", "numpy")["gelu"](X), expected, atol=1e-14
    )


def test_a_users_formula_gets_a_page_and_a_known_one_is_not_repeated(site):
    first, second = sorted(site.glob("own-*.html"))
    assert "pole at 2" in first.read_text("utf-8")
    assert run_listing(first, "numpy")["activation"](4) == 2
    assert run_listing(second, "nonlin")["layer"].learned_values() == {"b": [1.0] * 64}


def test_every_link_leads_to_a_file_of_the_site(site):
    pages = [page.read_text("utf-8") for page in site.glob("*.html")]
    targets = {target for page in pages for target in re.findall('(?:href|src)="([^"]*)"', page)}
    assert targets - {"data:,", "#estimates"} == {file.name for file in site.iterdir()}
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
    assert shown.count('role="img"') == shown.count('class="equation"') == 2
    assert "<img" not in shown
    assert HOSTILE in html.unescape(shown)


@pytest.mark.heavy
def test_search_and_filters(site, open_page):  # noqa: F811
    page = open_page(site / "index.html")

    def shown():
        return page.locator(".cards li:visible strong").all_text_contents()

    assert len(shown()) == len(nonlin.names()) + 2
    page.fill("[type=search]", "Hard-SiLU")
    assert shown() == ["hard_swish"]
    page.fill("[type=search]", "hard")
    page.get_by_text("bounded", exact=True).click()
    assert shown() == ["hard_tanh", "hard_sigmoid"]
    page.get_by_text("hard_tanh").click()
    assert page.text_content("h1") == "hard_tanh"
    page.go_back()
    page.fill("[type=search]", "no such words")
    assert page.text_content("output") == "No function matches."


@pytest.mark.heavy
def test_the_button_copies_the_chosen_code(site, open_page):  # noqa: F811
    page = open_page(site / "mish.html")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_text("PyTorch", exact=True).click()
    page.locator(".listings button:visible").click()
    page.get_by_text("Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == nonlin.get("mish").code("torch")


@pytest.mark.heavy
def test_every_page_fits_wide_and_narrow(site, open_page):  # noqa: F811
    page = open_page(site / "index.html")
    for file in site.glob("*.html"):
        page.goto(file.as_uri())
        for width in WIDE, NARROW:
            page.set_viewport_size({"width": width, "height": 900})
            assert not scrolls_sideways(page), (file.name, width)


@pytest.mark.heavy
def test_a_brace_stretches_over_its_cases(site, open_page):  # noqa: F811
    page = open_page(site / "spline.html")
    brace, cases = (page.locator(part).first.bounding_box() for part in ('mo:text("{")', "mtable"))
    assert brace["height"] >= 0.9 * cases["height"]
