# What `stack: paper` selects. A preset or any other setting lies on top.
{}
