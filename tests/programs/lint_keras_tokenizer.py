import pandas as pd
from keras.models import Sequential
from keras.preprocessing.sequence import pad_sequences
from keras.preprocessing.text import Tokenizer
from sklearn.model_selection import train_test_split

reviews = pd.read_csv("reviews.csv")
tokenizer = Tokenizer(num_words=500)
tokenizer.fit_on_texts(reviews["text"])  # expect: fit-before-split
X, y = pad_sequences(tokenizer.texts_to_sequences(reviews["text"])), reviews["stars"]
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
net = Sequential()
net.fit(X_train, y_train, validation_data=(X_test, y_test))  # expect-note: tuned-on-test
