stoker_test(graph stoker_graph stoker_device)
