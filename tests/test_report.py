"""The web page: its layout, and the page itself in Chromium, where there is one."""

import itertools
import shutil

import numpy as np
import pytest
import tensorflow as tf
import tflc
from oracle import random, trace
from playwright.sync_api import expect, sync_playwright
from tflc.report import layout

MARKUP = "</script><img src=x onerror=alert(1)>\"'&amp;{{7*7}}"


@pytest.mark.parametrize("seed", range(5))
def test_nodes_do_not_overlap_and_edges_lead_down(seed):
    generator = np.random.default_rng(seed)
    reads = [[]] + [sorted({int(n) for n in generator.integers(max(0, n - 12), n, 2)}) for n in range(1, 300)]
    reads[-1].append(0)
    drawing = layout.draw(reads)
    for (x, y), (next_x, next_y) in itertools.pairwise(sorted(drawing.corners, key=lambda corner: corner[::-1])):
        assert next_y > y or next_x - x >= layout.NODE_WIDTH
    assert all(0 <= x <= drawing.width - layout.NODE_WIDTH for x, _ in drawing.corners)
    assert len(drawing.edges) == sum(map(len, reads))
    assert all(drawing.corners[edge.source][1] < drawing.corners[edge.target][1] for edge in drawing.edges)


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def open_page(browser):
    """No page may have an error, or ask for anything but itself."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", faults.append)
    page.on("request", lambda request: request.url.endswith(".html") or faults.append(request))

    def open_(file):
        page.goto(file.as_uri())
        return page

    yield open_
    page.close()
    assert faults == []


def write_graph(folder, function, *inputs):
    (folder / "model.pb").write_bytes(trace(function, inputs)[0].SerializeToString())
    return folder / "model.pb"


def test_a_thousand_ops_can_be_found_and_followed(open_page, tmp_path):
    def blocks(x):
        for number in range(334):
            x += tf.tanh(tf.matmul(x, random(4, 4, seed=number), name=f"block_{number}/dense"))
        return x

    tflc.convert(write_graph(tmp_path, blocks, random(1, 4)), tmp_path / "out.tflite", report=tmp_path / "page.html")
    page = open_page(tmp_path / "page.html")
    expect(page.locator(".node")).to_have_count(1004)
    expect(page.locator("#passes")).to_contain_text("\u2212334 MatMul")
    page.locator("#view").scroll_into_view_if_needed()
    page.fill("#search", "block_300/")
    expect(page.locator("#matches")).to_have_text("1 of 1")
    expect(page.locator("#about")).to_contain_text("block_300/dense")
    expect(page.locator(".chosen")).to_be_in_viewport()
    page.press("#view", "ArrowDown")
    expect(page.locator("#about h3")).to_contain_text("tanh")
    page.click("#overview", position={"x": 30, "y": 1})
    expect(page.locator(".chosen")).not_to_be_in_viewport()
    page.locator("#costs table a").first.click()
    expect(page.locator("#about")).to_contain_text("block_0/dense")
    expect(page.locator(".chosen")).to_be_in_viewport()
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_quantization_error_is_plotted_by_layer(open_page, tmp_path):
    def network(x):
        return tf.matmul(tf.nn.relu(tf.matmul(x, random(32, 40), name="hidden")), random(40, 32), name="last")

    model = write_graph(tmp_path, network, random(1, 32))
    options = {"quantize": "int8", "calibration": random(16, 32), "report": tmp_path / "page.html"}
    fidelity = tflc.convert(model, tmp_path / "out.tflite", **options).fidelity
    bars = open_page(tmp_path / "page.html").locator("#quantization .plot").first.locator("rect")
    expect(bars).to_have_count(len(fidelity.layers))
    assert f"{fidelity.layers[-1].snr:.1f} dB" in bars.last.text_content()
    bars.last.click()
    expect(bars.page.locator("#about")).to_contain_text("last")


def test_names_stay_text_and_faults_are_marked(open_page, tmp_path):
    graph_def, _ = trace(lambda x: tf.strings.lower(x, name="lower"), [np.array([b"a"], object)])
    for node in graph_def.node:
        node.name = MARKUP if node.name == "lower" else node.name
        node.input[:] = [MARKUP if name == "lower" else name for name in node.input]
    model = tmp_path / "<b>model&.pb"
    model.write_bytes(graph_def.SerializeToString())
    tflc.inspect(model, report=tmp_path / "page.html")
    page = open_page(tmp_path / "page.html")
    expect(page.locator("h1")).to_have_text(model.name)
    page.click("#problem a")
    expect(page.locator(".chosen.fault")).to_be_in_viewport()
    expect(page.locator("#about code")).to_have_text(MARKUP)
    expect(page.locator("img, main b")).to_have_count(0)
    assert str(tmp_path) not in page.content()
