"""Training in several processes under torchrun. They meet through files in the workspace, which all hosts share."""
