from specdojo.core.order import Node, critical_first, find_cycle


def test_the_task_with_the_least_slack_goes_first():
    nodes = {
        "loose": Node([], 2, 0),
        "head": Node([], 1, 0),
        "tail": Node(["head"], 4, 0),
        "mid": Node([], 3, 0),
    }
    assert list(critical_first(nodes)) == ["head", "tail", "mid", "loose"]


def test_ties_keep_the_order_in_which_tasks_were_added():
    assert list(critical_first(dict.fromkeys("cab", Node([], 1, 0)))) == ["c", "a", "b"]


def test_a_later_earliest_start_uses_up_slack():
    assert list(critical_first({"now": Node([], 1, 0), "later": Node([], 1, 8)})) == ["later", "now"]


def test_a_deep_chain_needs_no_recursion():
    chain = {str(number): Node([str(number - 1)], 1, 0) for number in range(5000)}
    assert list(critical_first(chain)) == list(chain)


def test_a_cycle_is_named_in_the_order_of_waiting():
    cycle = find_cycle({"a": ["b"], "b": ["c"], "c": ["a"], "d": ["a"]})
    assert " ".join(cycle) in ("a b c a", "b c a b", "c a b c")
    assert find_cycle({"a": ["b"], "b": []}) is None
