"""Games from PettingZoo, OpenSpiel and Gymnasium behind our batched face, and ours behind PettingZoo's."""
