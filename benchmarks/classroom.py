"""A class takes a whole lesson on loopback, while one client in six uses Break the model.

The clients speak the browser's websocket protocol, so a latency runs from a request to the last
message of its reply and excludes drawing. Run `python -m benchmarks.classroom --help` for options.
"""

import asyncio
import json
import os
import random
import re
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import psutil
import typer
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.WidgetStates_pb2 import WidgetState
from websockets.asyncio.client import ClientConnection, connect

from benchmarks.inputs import start_warm_app
from prostate_demo.paths import HOME_VARIABLE
from prostate_demo.teaching.lesson_file import load_bundled_lessons
from prostate_demo.ui.lessons.classroom import POLL_SECONDS

CLIENTS_PER_EXPERIMENTER = 6
EXPERIMENT_PAUSE_SECONDS = (2, 8)
TARGET_SECONDS, TARGET_GB = 0.5, 2.0
REPLY_TIMEOUT_SECONDS = 300
POLLS = "Polls that found no change"  # not a user's wait, so left out of the overall figure

type Latencies = defaultdict[str, list[float]]  # seconds, by kind of request


@dataclass
class Client:
    """One browser tab."""

    socket: ClientConnection
    page: str
    query: str
    latencies: Latencies
    elements: list[Any] = field(default_factory=list)  # of the last full run
    message_cache: dict[str, ForwardMsg] = field(default_factory=dict)
    widget_states: dict[str, WidgetState] = field(default_factory=dict)
    poll_fragment_id: str = ""
    page_script_hash: str = ""  # without it, a fragment's st.rerun opens the default page

    async def send_request(
        self, kind: str, state: WidgetState | None = None, is_poll: bool = False
    ) -> bool:
        """Record the latency under `kind`, and return whether the whole page was redrawn."""
        request = BackMsg()
        rerun = request.rerun_script
        rerun.page_name, rerun.query_string = self.page, self.query
        rerun.page_script_hash = self.page_script_hash
        if is_poll:
            rerun.fragment_id, rerun.is_auto_rerun = self.poll_fragment_id, True
        states = self.widget_states | ({state.id: state} if state else {})
        rerun.widget_states.widgets.extend(states.values())
        self.widget_states = {
            key: value for key, value in states.items() if not value.trigger_value
        }
        rerun.cached_message_hashes.extend(self.message_cache)
        start = time.perf_counter()
        await self.socket.send(request.SerializeToString())
        async with asyncio.timeout(REPLY_TIMEOUT_SECONDS):
            is_redrawn = await self._receive_reply()
        self.latencies[kind if is_redrawn else POLLS].append(time.perf_counter() - start)
        errors = [alert for alert in self.find_elements("alert") if alert.format == alert.ERROR]
        # Break the model reports a lost marker, which is a result, as an error alert.
        if self.find_elements("exception") or (errors and self.page != "break_the_model"):
            raise RuntimeError(f"The page {self.page!r} shows an error after {kind!r}: {errors}")
        return is_redrawn

    async def poll_room(self, seconds: float, kind: str) -> None:
        for _ in range(max(round(seconds / POLL_SECONDS), 1)):
            await asyncio.sleep(POLL_SECONDS)
            await self.send_request(kind, is_poll=True)

    async def click_button(self, kind: str, key: str) -> None:
        button = self.find_widget("button", key)
        await self.send_request(kind, WidgetState(id=button.id, trigger_value=True))

    def find_elements(self, kind: str) -> list[Any]:
        return [getattr(item, kind) for item in self.elements if item.WhichOneof("type") == kind]

    def find_widget(self, kind: str, key: str = "") -> Any:  # noqa: ANN401
        """Return the first widget whose key contains `key`, or None."""
        return next((widget for widget in self.find_elements(kind) if key in widget.id), None)

    def get_html(self) -> str:
        return "".join(element.body for element in self.find_elements("html"))

    async def _receive_reply(self) -> bool:
        elements, cached_messages = [], {}
        while True:
            message = ForwardMsg.FromString(await self.socket.recv(decode=False))
            if message.ref_hash or message.metadata.cacheable:
                message = self.message_cache[message.ref_hash] if message.ref_hash else message
                self.message_cache[message.hash] = cached_messages[message.hash] = message
            match message.WhichOneof("type"):
                case "new_session":
                    elements = []
                case "delta":
                    elements.append(message.delta.new_element)
                case "navigation":
                    self.page_script_hash = message.navigation.page_script_hash
                case "auto_rerun":
                    self.poll_fragment_id = message.auto_rerun.fragment_id
                case "script_finished" if message.script_finished == message.FINISHED_SUCCESSFULLY:
                    self.elements, self.message_cache = elements, cached_messages
                    return True
                case "script_finished" if (
                    message.script_finished != message.FINISHED_EARLY_FOR_RERUN
                ):
                    return False


@asynccontextmanager
async def open_client(
    url: str, page: str, query: str, latencies: Latencies
) -> AsyncIterator[Client]:
    address = f"{url.replace('http', 'ws', 1)}/_stcore/stream"
    async with connect(
        address, subprotocols=["streamlit"], max_size=None, proxy=None, ping_interval=None
    ) as socket:
        client = Client(socket, page, query, latencies)
        await client.send_request("Opening a page")
        yield client


async def answer_stage(client: Client, rng: random.Random, stage_seconds: float) -> None:
    """Choose an answer; or add a mark, rate it and submit. Does nothing in other stages."""
    if radio := client.find_widget("radio"):
        await asyncio.sleep(rng.uniform(0, stage_seconds / 2))
        state = WidgetState(id=radio.id, string_value=rng.choice(radio.options))
        await client.send_request("Answering", state)
    elif button := client.find_widget("button", "main_"):
        viewer = client.find_widget("bidi_component", "lesson_viewer")
        scene = json.loads(json.loads(viewer.json)["scene"])
        point = [coordinate + rng.uniform(-14, 14) for coordinate in scene["center"]]
        marks = [*scene["input"]["marks"], point]
        report = {"scope": scene["scope"], "revision": str(rng.random()), "marks": marks}
        rating = WidgetState(string_array_value={"data": [rng.choice("345")]})
        for state in (
            WidgetState(id=viewer.id, json_value=json.dumps({"reader": report})),
            rating,
            WidgetState(id=button.id, trigger_value=True),
        ):
            await asyncio.sleep(rng.uniform(0, stage_seconds / 6))
            await client.send_request("Answering", state)
            if not client.find_widget("button", button.id):  # the teacher has advanced
                await answer_stage(client, rng, stage_seconds)
                return
            rating.id = client.find_widget("button_group", "pirads_").id


async def simulate_student(
    url: str, code: str, seed: int, stage_seconds: float, latencies: Latencies
) -> None:
    rng = random.Random(seed)
    await asyncio.sleep(rng.uniform(0, stage_seconds))
    async with open_client(url, "class", f"room={code}", latencies) as client:
        is_new_stage = True
        while "make you better" not in client.get_html():
            if is_new_stage:
                await answer_stage(client, rng, stage_seconds)
            await asyncio.sleep(POLL_SECONDS)
            is_new_stage = await client.send_request("Following the teacher", is_poll=True)


async def simulate_experimenter(
    url: str, seed: int, lesson_ended: asyncio.Event, latencies: Latencies
) -> None:
    """Drag the strength of a fault, and now and then choose another fault."""
    rng = random.Random(seed)
    async with open_client(url, "break_the_model", "case=synthetic-1", latencies) as client:
        while not lesson_ended.is_set():
            await asyncio.sleep(rng.uniform(*EXPERIMENT_PAUSE_SECONDS))
            if (slider := client.find_widget("slider")) and rng.random() < 0.75:
                step_count = rng.randint(1, round((slider.max - slider.min) / slider.step))
                value = round(slider.min + step_count * slider.step, 6)
                state = WidgetState(id=slider.id, double_array_value={"data": [value]})
            else:
                faults = client.find_widget("selectbox", "change")
                state = WidgetState(id=faults.id, string_value=rng.choice(faults.options))
            await client.send_request("Break the model", state)


async def simulate_class(
    url: str, lesson_id: str, client_count: int, stage_seconds: float, latencies: Latencies
) -> int:
    """Teach the lesson to its end, and return the number of readings in the teacher's summary."""
    experimenter_count, lesson_ended = client_count // CLIENTS_PER_EXPERIMENTER, asyncio.Event()
    async with (
        open_client(url, "lessons", "", latencies) as teacher,
        asyncio.TaskGroup() as group,
    ):
        await teacher.click_button("Teaching", f"teach_{lesson_id}")
        teacher.page = "class"
        code = re.search(r'"lesson-code">(\w+)', teacher.get_html())[1]
        for seed in range(client_count):
            group.create_task(
                simulate_experimenter(url, seed, lesson_ended, latencies)
                if seed < experimenter_count
                else simulate_student(url, code, seed, stage_seconds, latencies)
            )
        while teacher.find_widget("button", "main_"):
            await teacher.poll_room(stage_seconds, "Teaching")
            await teacher.click_button("Teaching", "main_")
        lesson_ended.set()
    return sum(map(int, re.findall(r"helped in \d+ of (\d+)", teacher.get_html())))


async def measure_class(
    url: str, server: psutil.Process, lesson_id: str, client_count: int, stage_seconds: float
) -> None:
    latencies: Latencies = defaultdict(list)
    task = asyncio.create_task(
        simulate_class(url, lesson_id, client_count, stage_seconds, latencies)
    )
    peak_gb = 0.0
    while not task.done():
        peak_gb = max(peak_gb, server.memory_info().rss / 1e9)
        await asyncio.sleep(0.2)
    reading_count, polls = task.result(), latencies.pop(POLLS, [])
    student_count = client_count - client_count // CLIENTS_PER_EXPERIMENTER
    expected_count = student_count * len(load_bundled_lessons()[lesson_id].case_steps)
    overall = [seconds for values in latencies.values() for seconds in values]
    print(f"No errors. {reading_count} of {expected_count} readings reached the summary.")
    print(f"Peak resident memory: {peak_gb:.2f} GB (target: under {TARGET_GB:g}).\n")
    print(f"| Request | n | Median, s | 95th percentile, s | Within {TARGET_SECONDS} s |")
    print("|---|---|---|---|---|")
    for kind, values in (*latencies.items(), ("**All of these**", overall), (POLLS, polls)):
        if values:
            median, percentile_95 = np.percentile(values, (50, 95))
            fraction = np.mean(np.array(values) <= TARGET_SECONDS)
            print(
                f"| {kind} | {len(values)} | {median:.2f} | {percentile_95:.2f} | {fraction:.0%} |"
            )


def main(clients: int = 30, lesson: str = "reader-study", stage_seconds: float = 12) -> None:
    """Teach a bundled lesson to CLIENTS, advancing every STAGE_SECONDS. The teacher is extra."""
    with tempfile.TemporaryDirectory() as home:
        os.environ[HOME_VARIABLE] = home
        with start_warm_app() as (url, server):
            asyncio.run(measure_class(url, server, lesson, clients, stage_seconds))


if __name__ == "__main__":
    typer.run(main)
