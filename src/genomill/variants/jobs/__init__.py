"""The function of each rule in rules/variants*.smk, under the rule's name."""
