import torch
from sklearn.datasets import make_classification
from sklearn.preprocessing import StandardScaler
from torch.utils.data import DataLoader, TensorDataset, random_split


class Net(torch.nn.Module):
    def forward(self, batch):
        return batch


X, y = make_classification(200, 8, flip_y=0.2, random_state=0)
X = StandardScaler().fit_transform(X)  # expect: fit-before-split
fitted, held = random_split(TensorDataset(torch.tensor(X), torch.tensor(y)), [150, 50])
net = Net()
for _ in range(10):
    for batch, labels in DataLoader(fitted):
        torch.nn.functional.cross_entropy(net(batch), labels).backward()
for batch, labels in DataLoader(held):
    print((net(batch).argmax(1) == labels).float().mean())
