# Points the manual's links at where an install puts their targets.
s#\]\((\.\./)?sdk/examples#](../../yprof/examples/sdk#g
s#\]\(docs/#](#g
s#\]\(\.\./README\.md#](README.md#g
s#\]\(LICENSE\)#](copyright)#g
