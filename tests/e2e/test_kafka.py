"""`serve --kafka` and `fleet --without-flink` against a real broker."""

import json
import socket
import time

import pytest

import made_up_bill
from harness import START, h100s, table, wait_for
from kafka_rig import PASSWORD, PATIENCE, Kafka, decode

pytestmark = pytest.mark.slow

GPU_UTIL, GPU_TEMP = 203, 150


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    kafka = Kafka(tmp_path_factory.mktemp("kafka"))
    yield kafka
    kafka.process.kill()


@pytest.fixture
def topic(kafka, request):
    kafka.create({request.node.name: 3})
    return request.node.name


def frames(scrape, outcome):
    return scrape.value("gpusleuth_kafka_frames_total", outcome=outcome) or 0


def await_frames(agent, outcome, count, **more):
    return agent.until(lambda scrape: frames(scrape, outcome) >= count, timeout=PATIENCE, **more)


def gpus_of(frame):
    points = [point for point in frame.points if point.entity.kind == point.entity.GPU]
    return {point.entity.name: (point.entity, dict(zip(point.signals, point.values, strict=True))) for point in points}


def replay(node, path, *flags):
    agent = node.serve("--replay", path, "--replay-speed", "max", *flags)
    wait_for(lambda: "The replay has ended" in agent.log(), PATIENCE)
    return agent


def test_live_frames_are_as_frame_proto_says(node, kafka):
    kafka.create({"gpusleuth.frames": 3})
    node.play(h100s(2))
    started_ms = time.time() * 1000
    agent = node.serve("-c", 100, "--kafka", kafka.address)
    scrape = agent.until(lambda scrape: scrape.ups() == "11", timeout=PATIENCE)
    scrape = await_frames(agent, "delivered", frames(scrape, "delivered") + 10)
    messages = kafka.read("gpusleuth.frames")

    assert len(messages) >= frames(scrape, "delivered")
    assert {(message.key(), message.partition()) for message in messages} == {(b"node-1", messages[0].partition())}
    times = [decode(message.value()).time_ms for message in messages]
    assert times == sorted(set(times))
    assert started_ms <= times[0] < times[-1] <= time.time() * 1000

    frame = decode(messages[-1].value())
    assert (frame.version, frame.host, frame.origin) == (1, "node-1", 0)
    gpus = gpus_of(frame)
    assert set(gpus) == {"0", "1"}
    for name, (entity, readings) in gpus.items():
        ((labels, temperature),) = scrape.find("DCGM_FI_DEV_GPU_TEMP", gpu=name)
        assert readings[GPU_TEMP] == temperature
        assert (entity.model, entity.traits["uuid"]) == (labels["modelName"], labels["UUID"])
    size = frame.ByteSize()
    frame.DiscardUnknownFields()
    assert frame.ByteSize() == size, "the frame has a field that frame.proto lacks"


def test_a_frame_carries_the_agents_faults(node, kafka, topic):
    node.play(h100s(2))
    agent = node.serve("-c", 100, "--kafka", kafka.address, "--kafka-topic", topic)
    agent.until(lambda scrape: scrape.ups() == "11", timeout=PATIENCE)
    node.play(h100s(2, gpu1={"state": "lost"}))

    def faults():
        return [fault for message in kafka.read(topic)[-1:] for fault in decode(message.value()).faults]

    (fault, *_) = kafka.process.until(lambda: [fault for fault in faults() if fault.severity == 2])
    assert (fault.id, fault.gpu) == ("gpu.fell_off_bus", 1)
    assert fault.summary
    assert fault.action


def test_a_replay_waits_for_room_and_keeps_the_tables_times(node, kafka, topic, tmp_path):
    started_ms = time.time() * 1000
    flags = ["--kafka", kafka.address, "--kafka-topic", topic, "--kafka-option", "queue.buffering.max.messages=50"]
    replay(node, table(tmp_path, 200), *flags)
    messages = kafka.read(topic)

    replayed = [decode(message.value()) for message in messages]
    assert [frame.time_ms for frame in replayed] == [(START + second) * 1000 for second in range(200)]
    assert {(frame.host, frame.origin) for frame in replayed} == {("n1", 1)}
    entity, readings = gpus_of(replayed[0])["1"]
    assert (entity.model, entity.workload, readings[GPU_UTIL], readings[GPU_TEMP]) == ("H100", "train", 80, 61)
    assert all(started_ms <= message.timestamp()[1] <= time.time() * 1000 for message in messages)


def test_frames_of_another_encoder_give_the_same_records(node, kafka, topic, tmp_path):
    replay(node, table(tmp_path, 400), "--kafka", kafka.address, "--kafka-topic", topic)
    later_field = b"\xf8\x07\x01"
    again = [decode(message.value()).SerializeToString() + later_field for message in kafka.read(topic)]
    kafka.create({"encoded-again": 1})
    kafka.write("encoded-again", [(0, "n1", value) for value in again])

    flags = ["fleet", "--kafka", kafka.address, "--without-flink", "--records", "--kafka-topic"]
    ours, theirs = node.run(*flags, topic), node.run(*flags, "encoded-again")
    assert ours.returncode == 0, ours.stderr
    assert "n1" in {json.loads(line)["name"] for line in ours.stdout.splitlines()}
    assert theirs.stdout == ours.stdout


def test_tls_and_sasl_pass_through(node, kafka, topic, tmp_path):
    flags = ["--kafka", kafka.secure_address, "--kafka-topic", topic, "--kafka-config", kafka.librdkafka_file()]
    agent = replay(node, table(tmp_path, 100), *flags)
    assert len(kafka.read(topic)) == 100
    done = node.run("fleet", "--without-flink", "--records", *flags)
    assert done.returncode == 0, done.stderr
    assert "n1" in {json.loads(line)["name"] for line in done.stdout.splitlines()}
    assert PASSWORD not in agent.log() + agent.scrape().text + done.stderr


def test_a_wrong_password_is_logged_and_its_frames_are_dropped(node, kafka, topic):
    node.play(h100s(1))
    flags = ["--kafka", kafka.secure_address, "--kafka-topic", topic, "--kafka-config", kafka.librdkafka_file()]
    options = ["--kafka-option", "sasl.password=not-the-word", "--kafka-option", "message.timeout.ms=1000"]
    agent = node.serve("-c", 100, *flags, *options)
    wait_for(lambda: "authentication" in agent.log().lower(), PATIENCE)
    assert frames(await_frames(agent, "dropped", 1), "delivered") == 0
    assert "not-the-word" not in agent.log()


def test_with_the_broker_away_sampling_goes_on_within_the_bound(node, kafka, topic):
    node.play(h100s(2))
    flags = ["--kafka", kafka.address, "--kafka-topic", topic, "--kafka-option", "queue.buffering.max.messages=10"]
    agent = node.serve("-c", 100, *flags, "--kafka-option", "reconnect.backoff.max.ms=500")
    await_frames(agent, "delivered", 3)

    def bounded(scrape):
        return scrape.value("gpusleuth_kafka_waiting_frames") <= 10

    kafka.stop()
    try:
        dropped = frames(agent.scrape(), "dropped")
        full = await_frames(agent, "dropped", dropped + 10, always=bounded)
        assert full.value("gpusleuth_kafka_waiting_frames") == 10
        node.play(h100s(2, gpu1={"state": "lost"}))
        away = agent.until(lambda scrape: scrape.ups() == "10", bounded, PATIENCE)
        assert frames(away, "delivered") == frames(full, "delivered")
        returned_ms = time.time() * 1000
    finally:
        kafka.start()

    delivered = frames(await_frames(agent, "delivered", frames(away, "delivered") + 20, always=bounded), "delivered")
    times = [decode(message.value()).time_ms for message in kafka.read(topic)]
    assert times == sorted(set(times))
    assert len(times) >= delivered
    assert times[-1] > returned_ms
    assert sum(at < returned_ms for at in times) >= frames(away, "delivered") + 10, "what waited was not sent"


def test_an_agent_stops_while_the_broker_does_not_answer(node):
    node.play(h100s(1))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        agent = node.serve("-c", 100, "--kafka", f"127.0.0.1:{silent.getsockname()[1]}")
        agent.until(lambda scrape: (scrape.value("gpusleuth_kafka_waiting_frames") or 0) >= 3, timeout=PATIENCE)
        assert agent.stop() == 0


def test_the_stream_bills_the_same_teams_to_within_a_period_a_job(node, kafka, topic, tmp_path):
    path = made_up_bill.write_table(tmp_path / "readings.csv", 17)
    flags = ["--kafka", kafka.address, "--kafka-topic", topic]
    for host in made_up_bill.HOSTS:
        replay(node, path, "--replay-host", host, *flags)
    streamed, exact = (
        made_up_bill.of_json(json.loads(node.run("fleet", "--bill", "--json", "--price", 1, *source).stdout))
        for source in (["--without-flink", *flags], [path])
    )
    assert streamed.keys() == exact.keys()
    # February's last minutes have no record yet, and a holder without a name shows only every 5 minutes.
    named = [key for key in exact if key[0] == "2026-01" and key[2] and not key[2].startswith("(")]
    made_up_bill.assert_same(*({key: rows[key] for key in named} for rows in (streamed, exact)), within=4 * 30 / 3600)
    # The 8 GPUs' first period comes before any record.
    total = "2026-01", "total", ""
    assert streamed[total][0] == pytest.approx(exact[total][0] - 8 * 30 / 3600, abs=1e-4)
