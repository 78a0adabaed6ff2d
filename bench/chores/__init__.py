"""The benchmark's chores. All of them are model-written; only the public sets come from elsewhere."""
