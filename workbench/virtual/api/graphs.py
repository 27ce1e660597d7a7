"""Graphs, captured or built node by node."""

import struct
from collections.abc import Callable

from workbench.virtual.api import copies, kernels
from workbench.virtual.api.streams import call_back, record
from workbench.virtual.calls import HANDLERS, Arguments, IntOut, Out, accepted, entry, reading
from workbench.virtual.card import Card
from workbench.virtual.errors import Refusal, Unimplemented
from workbench.virtual.memory import Place
from workbench.virtual.streams import Capture, Event, Executable, Graph, Node, NodeType, Stream, Work

UPDATED, TOPOLOGY_CHANGED, TYPE_CHANGED = 0, 2, 3

accepted("hipGraphUpload hipThreadExchangeStreamCaptureMode hipDeviceGraphMemTrim")


@entry()
def hipStreamBeginCapture(card: Card, handle: int) -> None:
    stream = card.get(handle, Stream)
    if not handle:
        raise Refusal("StreamCaptureUnsupported")
    if stream.capture:
        raise Refusal("IllegalState")
    stream.join(Capture(stream))


@entry()
def hipStreamEndCapture(card: Card, stream: Stream, out: Out) -> None:
    if not (capture := stream.capture):
        raise Refusal("IllegalState")
    if capture.origin is not stream:
        raise Refusal("StreamCaptureUnmatched")
    capture.has_ended = True
    out.put(0)
    if capture.is_spoilt:
        raise Refusal("StreamCaptureInvalidated")
    out.put_handle(capture.graph)


@entry()
def hipStreamIsCapturing(card: Card, stream: Stream, out: IntOut) -> None:
    out.put(1 + stream.capture.is_spoilt if stream.capture else 0)


@entry()
def hipStreamGetCaptureInfo(card: Card, stream: Stream, status: IntOut, number: Out) -> None:
    hipStreamIsCapturing(card, stream, status)
    if stream.capture:
        number.offer(card.handle_of(stream.capture.graph))


@entry()
def hipStreamGetCaptureInfo_v2(
    card: Card, stream: Stream, status: IntOut, number: Out, graph: Out, last_nodes: Out, count: Out
) -> None:
    if last_nodes or count:
        raise Unimplemented("the nodes that a capture has come to")
    hipStreamGetCaptureInfo(card, stream, status, number)
    hipStreamGetCaptureInfo(card, stream, status, graph)


@entry()
def hipGraphCreate(card: Card, out: Out) -> None:
    out.put_handle(Graph())


@entry()
def hipGraphDestroy(card: Card, graph: Graph) -> None:
    card.destroy(graph)


@entry()
def hipGraphClone(card: Card, out: Out, graph: Graph) -> None:
    copies = {node: Node(node.work, []) for node in graph.nodes}
    for node, copy in copies.items():
        copy.after = [copies[each] for each in node.after]
    out.put_handle(Graph(list(copies.values())))


@entry()
def hipGraphGetNodes(card: Card, graph: Graph, nodes: Out, count: Out) -> None:
    _list(card, graph.nodes, nodes, count)


@entry()
def hipGraphGetRootNodes(card: Card, graph: Graph, nodes: Out, count: Out) -> None:
    _list(card, [node for node in graph.nodes if not node.after], nodes, count)


def _list(card: Card, found: list[Node], nodes: Out, count: Out) -> None:
    if nodes:
        found = found[: card.host.words(count.address, 1)[0]]
        nodes.write(struct.pack(f"<{len(found)}Q", *map(card.handle_of, found)))
    count.put(len(found))


@entry()
def hipGraphNodeGetType(card: Card, node: Node, out: IntOut) -> None:
    out.put(node.work.type)


@entry()
def hipGraphAddDependencies(card: Card, graph: Graph, sources: int, targets: int, count: int) -> None:
    for source, target in zip(_nodes(card, graph, sources, count), _nodes(card, graph, targets, count), strict=True):
        target.after.append(source)


def _nodes(card: Card, graph: Graph, address: int, count: int) -> list[Node]:
    nodes = [card.get(handle, Node) for handle in card.host.words(address, count)]
    if not set(nodes) <= set(graph.nodes):
        raise Refusal
    return nodes


@entry("hipGraphInstantiateWithFlags")
def hipGraphInstantiate(card: Card, out: Out, graph: Graph) -> None:
    out.put_handle(Executable(graph))


@entry()
def hipGraphExecDestroy(card: Card, executable: Executable) -> None:
    card.destroy(executable)


@entry()
def hipGraphLaunch(card: Card, executable: Executable, stream: Stream) -> None:
    card.queue(stream, _all_of(executable))


def _all_of(executable: Executable) -> Work:
    return Work(NodeType.GRAPH, "hipGraphLaunch", list(executable.work.values()).copy)


@entry()
def hipGraphExecUpdate(card: Card, executable: Executable, graph: Graph, culprit: Out, result: IntOut) -> None:
    newer = list(Executable(graph).work.values())
    old, new = ([work.type for work in each] for each in (executable.work.values(), newer))
    culprit.offer(0)
    result.put(UPDATED if old == new else TYPE_CHANGED if len(old) == len(new) else TOPOLOGY_CHANGED)
    if old != new:
        raise Refusal("GraphExecUpdateFailure")
    executable.work = dict(zip(executable.work, newer, strict=True))


def _kernel(card: Card, parameters: int) -> Work:
    width, height, depth, extra, function, x, y, z, arguments, lds = card.host.unpack("<3I4x2Q3I4xQI", parameters)
    return kernels.launch_work(card, function, (x, y, z), (width, height, depth), lds, arguments, extra)


def _memset(card: Card, parameters: int) -> Work:
    address, element_bytes, height, pitch, value, width = card.host.unpack("<QI4x2QI4xQ", parameters)
    if element_bytes not in (1, 2, 4):
        raise Refusal
    return copies.fill(card, Place(address, pitch), (1, height, width * element_bytes), value, element_bytes)


def _host(card: Card, parameters: int) -> Work:
    return call_back(*card.host.words(parameters, 2))


def _empty(card: Card) -> Work:
    return Work(NodeType.EMPTY, "hipGraphLaunch", lambda: None)


def _child(card: Card, graph: Graph) -> Work:
    return _all_of(Executable(graph))


def _wait(card: Card, event: Event) -> Work:
    return _empty(card)._replace(type=NodeType.WAIT_EVENT)


def _define_node(kind: str, suffix: str, make: Callable[..., Work], setter: str = "SetParams") -> None:
    """Each kind of node has three calls, which end in the same parameters."""
    work_of: Callable[[Arguments], Work] = reading(make)

    def add(card: Card, out: Out, graph: Graph, after: int, count: int, rest: Arguments) -> None:
        out.put_handle(graph.add(work_of(rest), _nodes(card, graph, after, count)))

    def change(card: Card, node: Node, rest: Arguments) -> None:
        node.work = work_of(rest)

    def change_executable(card: Card, executable: Executable, node: Node, rest: Arguments) -> None:
        if node not in executable.work:
            raise Refusal
        executable.work[node] = work_of(rest)

    HANDLERS[f"hipGraphAdd{kind}Node{suffix}"] = reading(add)
    HANDLERS[f"hipGraph{kind}Node{setter}{suffix}"] = reading(change)
    HANDLERS[f"hipGraphExec{kind}Node{setter}{suffix}"] = reading(change_executable)


_define_node("Kernel", "", _kernel)
_define_node("Memset", "", _memset)
_define_node("Memcpy", "", copies.hipMemcpy3D)
_define_node("Memcpy", "1D", copies.hipMemcpy)
_define_node("Memcpy", "ToSymbol", copies.hipMemcpyToSymbol)
_define_node("Memcpy", "FromSymbol", copies.hipMemcpyFromSymbol)
_define_node("Host", "", _host)
_define_node("Empty", "", _empty)
_define_node("ChildGraph", "", _child)
_define_node("EventRecord", "", record, "SetEvent")
_define_node("EventWait", "", _wait, "SetEvent")
