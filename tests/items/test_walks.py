"""Walks against their stated probabilities."""

from collections import Counter

import pytest
from helpers import write

import w2v_hs

EDGES = {("a", "b"): 1, ("b", "c"): 2, ("a", "c"): 0.5, ("b", "d"): 3, ("d", "e"): 1}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("p, q", [(1, 1), (0.1, 2), (4, 0.25)])
def test_steps_follow_the_weights_and_the_biases(weighted, p, q):
    path = write(
        "a.txt", "".join(f"{a} {b} {weight if weighted else ''}\n" for (a, b), weight in EDGES.items())
    )
    walks = w2v_hs.walks(path, walks=1000, length=60, p=p, q=q)
    after = Counter(walk[at + 2] for walk in walks for at in range(58) if walk[at : at + 2] == ["a", "b"])
    chances = {"a": 1 / p, "c": 2 if weighted else 1, "d": (3 if weighted else 1) / q}
    expected = {node: after.total() * chance / sum(chances.values()) for node, chance in chances.items()}
    assert after.keys() == expected.keys()
    assert sum((after[node] - count) ** 2 / count for node, count in expected.items()) < 13.8  # p = 0.001


def test_a_seed_gives_the_same_walks_on_any_threads(cli):
    path = write("a.txt", "".join(f"{n} {n * 7 % 500}\n" for n in range(500)))
    walks = list(w2v_hs.walks(path, walks=3, length=400, threads=1))
    assert [
        line.split() for line in cli("walks", path, "--walks=3", "--length=400").out.splitlines()
    ] == walks
    assert set(Counter(walk[0] for walk in walks).values()) == {3}
    assert list(w2v_hs.walks(path, walks=3, length=400, seed=2)) != walks


@pytest.mark.parametrize(
    "text",
    [
        "# a comment\n007 7\n\n7 x\n007 7",
        '\ufeffsource,target\r\n"007","7"\r\n7, x\r\n',
        "FromNodeId\tToNodeId\n007\t7\n7\tx\n",
        "007;7;0,5\n7;x;2\n7;y;0\n",
    ],
)
def test_edge_lists_as_people_save_them(text):
    assert sorted(w2v_hs.walks(write("a.txt", text), walks=1, directed=True)) == [
        ["007", "7", "x"],
        ["7", "x"],
    ]


@pytest.mark.parametrize(
    "text", ["a b\nb c\nc\n", "a b 1\n\nb c\n", "a b 1\n# x\nb c -2\n", "1 2\n2 3\n3 4 5 6\n"]
)
def test_bad_edges_are_refused_by_line(text):
    with pytest.raises(w2v_hs.DataError, match="line 3"):
        w2v_hs.walks(write("a.txt", text))


def test_steps_that_are_nearly_all_unlikely_end_soon_and_keep_their_odds():
    star = write("a.txt", "".join(f"hub n{n}\n" for n in range(200)))
    assert {len(walk) for walk in w2v_hs.walks(star, p=1000, q=0.001)} == {40}
    triangles = write("b.txt", "a b 1\nb c 1\nb d 3\na c 1\na d 1\n")
    walks = w2v_hs.walks(triangles, walks=8000, q=0.001)
    after = Counter(walk[at + 2] for walk in walks for at in range(38) if walk[at : at + 2] == ["a", "b"])
    assert [after[node] / after.total() for node in "acd"] == pytest.approx([0.2, 0.2, 0.6], abs=0.02)


def edges_of(edges, **options):
    walks = w2v_hs.walks(
        write("a.txt", edges) if isinstance(edges, str) else edges, length=2, directed=True, **options
    )
    return {" ".join(walk) for walk in walks}


@pytest.mark.parametrize(
    "edges, options",
    [
        ("n1,n2\nn2,n3\n", {}),
        ("target,source\nn2,n1\nn3,n2\n", {}),
        ("id,source,target\n0,n1,n2\n1,n2,n3\n", {}),
        ("Source,Target,Type,Weight\nn1,n2,Directed,2\nn2,n3,Directed,1\nn1,n3,Directed,0\n", {}),
        ("source target timestamp\nn1 n2 0\nn2 n3 1600000000\n", {}),
        ("n1 n2 0,5\nn2 n3 1,5\n", {}),
        ("n1 n2 {}\nn2 n3 {'colour': 'red', 'weight': 2.0}\nn1 n3 {'weight': 0}\n", {}),
        ('{"source": "n1", "target": "n2"}\n{"source": "n2", "target": "n3"}\n', {}),
        ("fan,idol\nn1,n2\nn2,n3\n", {"source": "fan", "target": "idol"}),
        ("x n1 n2 1\nx n2 n3 1\nx n1 n3 0\n", {"source": 2, "target": 3, "weight": 4}),
        ([("n1", "n2"), ("n2", "n3")], {}),
    ],
)
def test_the_true_graph(edges, options):
    assert edges_of(edges, **options) == {"n1 n2", "n2 n3"}


@pytest.mark.parametrize(
    "text, option",
    [
        ("fan,idol\nann,bob\nbob,cat\n", "source"),
        ("a b\n#b c\nb a\n", "source"),
        ("a b 1600000000\nb c 1600000500\n", "weight"),
        ("source,target,distance\na,b,3\n", "weight"),
        ("1 2 3 4\n2 1 3\n3 1 2\n4 1\n", "adjacency list"),
        ("% bip unweighted\n1 1\n1 2\n", "bipartite"),
        ("user_id,item_id\n1,2\n2,1\n", "bipartite"),
    ],
)
def test_an_edge_list_with_two_readings_is_refused(text, option):
    with pytest.raises(w2v_hs.DataError, match=option):
        edges_of(text)


def test_odd_nodes_and_forms(caplog):
    caplog.set_level("INFO")
    assert edges_of("ann #rain\n#rain #storm\n") == {"ann #rain", "#rain #storm"}
    assert edges_of('Source,Target\n"Lee, Ann",Bob\n') == {"Lee,␣Ann Bob"}
    assert edges_of("user_id,item_id\n1,2\n2,1\n", bipartite=True) == {
        "source:1 target:2",
        "source:2 target:1",
    }
    assert "4 nodes and 2 edges" in caplog.text
    assert edges_of("%%MatrixMarket matrix coordinate real general\n3 3 2\n1 2 .1\n2 3 .1\n") == {
        "1 2",
        "2 3",
    }
    assert edges_of("%%MatrixMarket matrix coordinate pattern symmetric\n2 2 1\n2 1\n") == {"1 2", "2 1"}
    assert edges_of("a b 1\nc a 0\n") == {"a b"}
    assert "1 node(s) have only edges of weight 0" in caplog.text


@pytest.mark.parametrize(
    "text, options",
    [
        ("weight,node1,node2\n5,7,8\n6,8,9\n", {}),
        ("5 7 8\n6 8 9\n", {"weight": 1}),
        (",node1,node2\n0,7,8\n1,8,9\n", {}),
        (",0,1\n0,7,8\n1,8,9\n", {}),
        ("0,1\n7,8\n8,9\n", {"source": 0, "target": 1}),
        ("source,target\n7,8.0\n8,9.0\n", {}),
        ("source,target\n7,8\nsource,target\n8,9\n", {}),
        ("fan,idol\n7,8\nfan,idol\n8,9\n", {}),
        ('7 8 {"weight": 1000}\n8 9 {}\n7 9 {"weight": 0}\n', {}),
        ('7,8,"{""weight"": 2}"\n8,9,{}\n7,9,"{""weight"": 0}"\n', {}),
        ("7|8|{'weight': 4}\n8|9|{}\n", {}),
        ("7 8 1e-120\n8 9 1\n", {}),
        ("7;8;1,200\n8;9;0,5\n", {}),
        ("Friendships\n7 8\n8 9\n", {}),
        ("Friendships of the club\n7 8 1\n8 9 2\n", {}),
        ("Our club\n7,8\n8,9\n", {}),
        ("Weekly report, January\nsource,target\n7,8\n8,9\n", {}),
    ],
)
def test_edge_lists_as_programs_write_them(text, options):
    assert edges_of(text, **options) == {"7 8", "8 9"}


@pytest.mark.parametrize("above", ["0,1\n", "column_0,column_1\n", ",0,1\n"])
def test_default_headers_above_named_nodes(above):
    assert edges_of(above + ("0," * above.startswith(",")).join(["", "a,b\n", "b,c\n"])) == {"a b", "b c"}


def test_a_node_may_start_with_a_percent_sign():
    assert edges_of("% a comment\na,b\n%41,b\n") == {"a b", "%41 b"}


@pytest.mark.parametrize(
    "text, message",
    [
        ('a,b,"1,200"\nb,c,900\n', "line 1.*decimals or thousands"),
        ("a b 3\nb c 1,200.5\n", "line 2.*a comma"),
        ("userId,movieId\n1,2\n2,1\n", "bipartite"),
        ("rating,customer_id,product_id\n5,1,2\n4,2,1\n", "bipartite"),
        ("1,2\n2.0,3\n3,1.0\n", r"node 1 and the node 1\.0"),
        ("0 2\n1 {}\n2 {}\n1 1\n2 {'weight': 3}\n2 0\n", "multiline adjacency"),
        ("user1,user2\nuser17,user3\nuser3,user9\n", "header or an edge.*source"),
        ("0,1\n5,6\n6,7\n", "pandas.*source"),
        ("0,5,6\n1,6,7\n2,7,5\n", "rows' numbers.*source"),
        ('"from" "to"\n"1" "a" "b"\n"2" "b" "c"\n', r"row\.names"),
        ('"V1" "V2"\n"1" 5 6\n"2" 6 7\n', r"row\.names"),
        ("a b\nb c\nc d 2\n", "line 3.*every edge a weight"),
        ("a b\nb c 2\nc d 2\n", "line 1.*no weight"),
    ],
)
def test_a_refusal_gives_the_true_cause(text, message):
    with pytest.raises(w2v_hs.DataError, match=message):
        edges_of(text)


@pytest.mark.parametrize("text", ["fan,idol\n1,2\n", "source,target\nann,bob\n", "node1,node2\nann,bob\n"])
def test_positions_never_make_an_edge_of_a_header(text):
    with pytest.raises(w2v_hs.DataError, match="has the header"):
        edges_of(text, source=1, target=2)
